package httpapi

import (
	"cmp"
	"net/http"
	"runtime"
	"runtime/pprof"
	"strconv"
	"time"
)

const (
	// mutexSampling is one in how many waits for a lock are recorded.
	mutexSampling  = 10
	longestProfile = 10 * time.Minute
)

// profiles serves what "go tool pprof" asks for. Package net/http/pprof would also add itself to the
// default mux of any program that embeds a broker.
func profiles() http.Handler {
	mux := http.NewServeMux()
	runtime.SetMutexProfileFraction(mutexSampling)
	mux.HandleFunc("GET /debug/pprof/profile", serveCPUProfile)
	for _, p := range pprof.Profiles() {
		mux.HandleFunc("GET /debug/pprof/"+p.Name(), func(w http.ResponseWriter, r *http.Request) {
			debug, _ := strconv.Atoi(r.FormValue("debug")) // any number but 0 gives text
			_ = p.WriteTo(w, debug)                        // it fails only if the client has left
		})
	}
	return mux
}

func serveCPUProfile(w http.ResponseWriter, r *http.Request) {
	length, err := time.ParseDuration(cmp.Or(r.FormValue("seconds"), "30") + "s")
	if err != nil || length <= 0 || length > longestProfile {
		http.Error(w, "seconds must be a number up to 600", http.StatusBadRequest)
		return
	}
	control, deadline := http.NewResponseController(w), time.Now().Add(length+clientTimeout)
	if err = cmp.Or(control.SetReadDeadline(deadline), control.SetWriteDeadline(deadline)); err == nil {
		err = pprof.StartCPUProfile(w)
	}
	if err != nil {
		http.Error(w, err.Error(), http.StatusConflict)
		return
	}
	defer pprof.StopCPUProfile()
	select {
	case <-time.After(length):
	case <-r.Context().Done():
	}
}
