package httpapi

import (
	"errors"
	"net"
	"net/http"
	"net/url"

	"github.com/weir-mq/weir/internal/acl"
	"github.com/weir-mq/weir/internal/config"
)

// Refusals that Options.Authorize may give. Any other is a denial.
var (
	ErrLogIn    = errors.New("log in with a user's name and password")
	ErrNeedsTLS = errors.New("other hosts can log in only over TLS: start the broker with --http https://HOST:PORT")
)

// restricted serves only those who may do an operation to the cluster.
func (o *Options) restricted(op acl.Operation, next http.Handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		switch err := o.Authorize(r, op); {
		case err == nil:
			next.ServeHTTP(w, r)
		case errors.Is(err, ErrLogIn):
			w.Header().Set("WWW-Authenticate", `Basic realm="Weir", charset="UTF-8"`)
			http.Error(w, err.Error(), http.StatusUnauthorized)
		default:
			http.Error(w, err.Error(), http.StatusForbidden)
		}
	}
}

// sameSite keeps other sites' pages, in a browser that can reach the port, from using it. Such a page sends
// its own Origin, or reaches a port on loopback under its own name, which it has made resolve there.
func sameSite(onLoopback bool, next http.Handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		origin, err := url.Parse(r.Header.Get("Origin"))
		switch host := (&url.URL{Host: r.Host}).Hostname(); {
		case onLoopback && host != "" && !config.IsLoopback(net.JoinHostPort(host, "0")):
			http.Error(w, "this port answers only to localhost and loopback addresses", http.StatusForbidden)
		case r.Header.Get("Origin") != "" && (err != nil || origin.Host != r.Host):
			http.Error(w, "this port does not answer other sites' pages", http.StatusForbidden)
		default:
			next.ServeHTTP(w, r)
		}
	}
}
