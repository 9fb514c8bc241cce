package httpapi

import (
	"errors"
	"net"
	"net/http"
	"net/url"
	"strings"

	"github.com/weir-mq/weir/find"
	"github.com/weir-mq/weir/internal/acl"
	"github.com/weir-mq/weir/internal/config"
)

// Refusals that Options.LogIn may give. Any other is a denial.
var (
	ErrLogIn    = errors.New("log in with a user's name and password")
	ErrNeedsTLS = errors.New("other hosts can log in only over TLS: start the broker with --http https://HOST:PORT")
)

// A User is the sender of a request.
type User interface {
	May(op acl.Operation, kind acl.Kind, name string) bool
	// Need is May as an error, for what has been asked for by name. A denial is logged.
	Need(op acl.Operation, kind acl.Kind, name string) error
	// Searcher returns the cluster as the user may search it.
	Searcher() find.Cluster
}

// loggedIn serves any user, and leaves the ACLs to next.
func (o *Options) loggedIn(next func(http.ResponseWriter, *http.Request, User)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if user, err := o.LogIn(r); err != nil {
			http.Error(w, err.Error(), refusalStatus(w, err))
		} else {
			next(w, r, user)
		}
	}
}

// restricted serves only those who may do an operation to the cluster.
func (o *Options) restricted(op acl.Operation, next http.Handler) http.HandlerFunc {
	return o.loggedIn(func(w http.ResponseWriter, r *http.Request, user User) {
		if err := user.Need(op, acl.Cluster, acl.ClusterName); err != nil {
			http.Error(w, err.Error(), refusalStatus(w, err))
		} else {
			next.ServeHTTP(w, r)
		}
	})
}

// refusalStatus returns the status for a failed login or a denial, and sets the header that goes with it.
func refusalStatus(w http.ResponseWriter, err error) int {
	if errors.Is(err, ErrLogIn) {
		w.Header().Set("WWW-Authenticate", `Basic realm="Weir", charset="UTF-8"`)
		return http.StatusUnauthorized
	}
	return http.StatusForbidden
}

// contentPolicy lets a page use this port's files and nothing else, and turn no string into markup or code.
const contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

// sameSite keeps other sites' pages, in a browser that can reach the port, from using it. Such a page sends
// its own Origin, or has the browser say that it is foreign, or reaches a port on loopback under its own name,
// which it has made resolve there. It may still link to the console.
func sameSite(onLoopback bool, next http.Handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		origin, err := url.Parse(r.Header.Get("Origin"))
		foreign := strings.HasSuffix(r.Header.Get("Sec-Fetch-Site"), "-site") && (r.URL.Path != "/" || r.Header.Get("Sec-Fetch-Dest") != "document")
		w.Header().Set("Content-Security-Policy", contentPolicy)
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Cache-Control", "no-store")
		switch host := (&url.URL{Host: r.Host}).Hostname(); {
		case onLoopback && host != "" && !config.IsLoopback(net.JoinHostPort(host, "0")):
			http.Error(w, "this port answers only to localhost and loopback addresses", http.StatusForbidden)
		case foreign, r.Header.Get("Origin") != "" && (err != nil || origin.Host != r.Host):
			http.Error(w, "this port does not answer other sites' pages", http.StatusForbidden)
		default:
			next.ServeHTTP(w, r)
		}
	}
}
