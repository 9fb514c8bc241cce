// Package httpapi serves a broker's HTTP port.
package httpapi

import (
	"crypto/tls"
	"errors"
	"io"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"time"

	"golang.org/x/net/netutil"

	"github.com/weir-mq/weir/broker/monitor"
	"github.com/weir-mq/weir/internal/acl"
	"github.com/weir-mq/weir/internal/config"
)

const (
	// MaxConnections is how many clients are served at once. Others wait to be accepted.
	MaxConnections = 16
	clientTimeout  = 10 * time.Second
)

// A Server answers health probes, scrapers and the console.
type Server struct {
	http.Server
	done chan struct{}
}

// Options say what a server has to tell.
type Options struct {
	Ready    func() error // nil if the broker can serve clients
	LogIn    func(*http.Request) (User, error)
	Monitor  *monitor.Monitor
	Profiles bool        // serve Go's under /debug/pprof/
	TLS      *tls.Config // nil for plain HTTP
	Logger   *slog.Logger
}

// Serve answers on l until Close. /healthz says that the process is alive, and /readyz what Ready does.
func Serve(l net.Listener, o Options) *Server {
	mux, log := http.NewServeMux(), o.Logger
	mux.Handle("GET /healthz", probe(func() error { return nil }))
	mux.Handle("GET /readyz", probe(o.Ready))
	metrics := sync.OnceValue(o.Monitor.Metrics) // a broker that is not scraped keeps no registry
	mux.Handle("GET /metrics", o.restricted(acl.Describe, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { metrics().ServeHTTP(w, r) })))
	mux.Handle("GET /api/find", o.loggedIn(searches()))
	o.addConsole(mux)
	if o.Profiles {
		mux.Handle("/debug/pprof/", o.restricted(acl.Alter, profiles()))
	}
	s := &Server{done: make(chan struct{}), Server: http.Server{
		Handler:      sameSite(config.IsLoopback(l.Addr().String()), mux),
		ReadTimeout:  clientTimeout,
		WriteTimeout: clientTimeout,
		ErrorLog:     slog.NewLogLogger(log.Handler(), slog.LevelWarn),
	}}
	if l = netutil.LimitListener(l, MaxConnections); o.TLS != nil {
		l = tls.NewListener(l, o.TLS)
	}
	s.SetKeepAlivesEnabled(false) // an idle client would keep a place from a probe
	go func() {
		defer close(s.done)
		if err := s.Serve(l); !errors.Is(err, http.ErrServerClosed) {
			log.Error("the HTTP port has stopped", "error", err)
		}
	}()
	return s
}

// Close closes the listener and every connection.
func (s *Server) Close() error {
	err := s.Server.Close()
	<-s.done
	return err
}

func probe(check func() error) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		if err := check(); err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		_, _ = io.WriteString(w, "ok\n") // a prober that has left needs no answer
	}
}
