package httpapi

import (
	"embed"
	"encoding/json"
	"net/http"
	"strconv"

	"github.com/weir-mq/weir/broker/monitor"
)

// consoleFiles are served as they are written.
//
//go:embed console
var consoleFiles embed.FS

// addConsole adds the console's files, and what its pages ask for. The files need a login too, so that
// a browser asks for one as the page opens.
func (o *Options) addConsole(mux *http.ServeMux) {
	mux.Handle("GET /{$}", o.loggedIn(func(w http.ResponseWriter, r *http.Request, _ User) {
		http.ServeFileFS(w, r, consoleFiles, "console/index.html")
	}))
	mux.Handle("GET /console/{file}", o.loggedIn(func(w http.ResponseWriter, r *http.Request, _ User) {
		http.FileServerFS(consoleFiles).ServeHTTP(w, r)
	}))
	mux.Handle("GET /api/cluster", view(o, func(user User, _ string, _ monitor.Query) (*monitor.Cluster, error) {
		return new(o.Monitor.Cluster(user)), nil
	}))
	mux.Handle("GET /api/topics", view(o, func(user User, _ string, q monitor.Query) (*monitor.Page[monitor.Topic], error) {
		return new(o.Monitor.Topics(user, q)), nil
	}))
	mux.Handle("GET /api/topic", view(o, func(user User, name string, q monitor.Query) (*monitor.TopicDetail, error) {
		return o.Monitor.Topic(user, name, q), nil
	}))
	mux.Handle("GET /api/groups", view(o, func(user User, _ string, q monitor.Query) (*monitor.GroupList, error) {
		return new(o.Monitor.Groups(user, q)), nil
	}))
	mux.Handle("GET /api/group", view(o, func(user User, name string, q monitor.Query) (*monitor.GroupDetail, error) {
		return o.Monitor.Group(user, name, q)
	}))
}

// view answers in JSON with what look finds.
func view[T any](o *Options, look func(user User, name string, q monitor.Query) (*T, error)) http.Handler {
	return o.loggedIn(func(w http.ResponseWriter, r *http.Request, user User) {
		page, _ := strconv.Atoi(r.FormValue("page")) // anything else is the first
		switch found, err := look(user, r.FormValue("name"), monitor.Query{Contains: r.FormValue("q"), Sort: r.FormValue("sort"), Page: page}); {
		case err != nil:
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
		case found == nil:
			http.Error(w, "there is none of that name that you may describe", http.StatusNotFound)
		default:
			w.Header().Set("Content-Type", "application/json")
			_ = json.NewEncoder(w).Encode(found) // it fails only if the page has left
		}
	})
}
