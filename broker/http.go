package broker

import (
	"net/http"
	"net/netip"

	"github.com/weir-mq/weir/broker/httpapi"
	"github.com/weir-mq/weir/internal/acl"
	"github.com/weir-mq/weir/netpoll"
)

// listenHTTP binds the HTTP port, if it is on, and returns what starts to serve it.
func (b *Broker) listenHTTP() (serve func(), err error) {
	if b.settings.HTTP == "" {
		return func() {}, nil
	}
	l, err := b.listen(b.settings.HTTP, "--http", netpoll.SocketOptions{})
	if err != nil {
		return nil, err
	}
	b.httpAddr = l.Addr().String()
	options := httpapi.Options{Ready: b.ready, Authorize: b.authorizeHTTP, Profiles: b.settings.Pprof, Logger: b.log}
	if b.settings.HTTPS != nil {
		settings := *b.settings.HTTPS
		if settings.ClientAuth != "none" { // a health probe has no certificate
			settings.ClientAuth = "requested"
		}
		options.TLS, err = b.serverTLS(&settings)
	}
	return func() { b.onClose(httpapi.Serve(l, options).Close) }, err
}

// authorizeHTTP judges a request by its password, or else by its certificate, as a Kafka client would be.
func (b *Broker) authorizeHTTP(r *http.Request, onCluster acl.Operation) error {
	a := access{Subject: acl.Subject{Principal: acl.Anonymous}, broker: b}
	if a.follow(); a.authorizer == nil {
		return nil
	}
	remote, _ := netip.ParseAddrPort(r.RemoteAddr)
	a.Host = remote.Addr().Unmap().WithZone("") // with a zone, no ACL would be about it
	switch name, password, given := r.BasicAuth(); {
	case r.TLS == nil && !a.Host.IsLoopback():
		return httpapi.ErrNeedsTLS
	case given:
		hashing, err := b.turns.toHash(r.Context())
		if err != nil {
			return err
		}
		matches := a.Users[name].Credentials.Match(password)
		if hashing.end(); !matches {
			b.delayFailure()
			return httpapi.ErrLogIn
		}
		a.Principal = acl.UserPrefix + name
	case r.TLS != nil:
		a.Principal = principalOf(r.TLS, b.settings.HTTPS.PrincipalRules)
	}
	if a.Principal == "" || a.Principal == acl.Anonymous {
		return httpapi.ErrLogIn
	}
	return a.needOnCluster(onCluster)
}
