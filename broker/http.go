package broker

import (
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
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
	options := httpapi.Options{Ready: b.ready, LogIn: b.logInHTTP, Profiles: b.settings.Pprof, Logger: b.log}
	if b.settings.HTTPS != nil {
		settings := *b.settings.HTTPS
		if settings.ClientAuth != "none" { // a health probe has no certificate
			settings.ClientAuth = "requested"
		}
		options.TLS, err = b.serverTLS(&settings)
	}
	return func() {
		options.Monitor = b.monitor
		b.onClose(httpapi.Serve(l, options).Close)
	}, err
}

func (b *Broker) logInHTTP(r *http.Request) (httpapi.User, error) {
	a, err := b.httpAccess(r)
	return httpUser{a}, err
}

// httpAccess knows a request's sender by a password, or else by a certificate, as a Kafka client would be known.
func (b *Broker) httpAccess(r *http.Request) (*access, error) {
	a := &access{Subject: acl.Subject{Principal: acl.Anonymous}, broker: b}
	if a.follow(); a.authorizer == nil {
		return a, nil
	}
	remote, _ := netip.ParseAddrPort(r.RemoteAddr)
	a.Host = remote.Addr().Unmap().WithZone("") // with a zone, no ACL would be about it
	switch name, password, given := r.BasicAuth(); {
	case r.TLS == nil && !a.Host.IsLoopback():
		return a, httpapi.ErrNeedsTLS
	case given:
		if err := a.checkPassword(r.Context(), name, password); err != nil {
			return a, err
		}
		a.Principal = acl.UserPrefix + name
	case r.TLS != nil:
		a.Principal = principalOf(r.TLS, b.settings.HTTPS.PrincipalRules)
	}
	if a.Principal == "" || a.Principal == acl.Anonymous {
		return a, httpapi.ErrLogIn
	}
	return a, nil
}

// sealKey keeps a remembered password from being guessed at by whoever sees only its seal.
var sealKey = []byte(rand.Text())

// checkPassword hashes a right password once for each policy, however often a page or a scraper sends it.
// A wrong one costs a hash and a delay every time.
func (a *access) checkPassword(ctx context.Context, name, password string) error {
	mac := hmac.New(sha256.New, sealKey)
	mac.Write([]byte(password))
	seal := mac.Sum(nil)
	if known, ok := a.sealedPasswords.Load(name); ok && hmac.Equal(known.([]byte), seal) {
		return nil
	}
	hashing, err := a.broker.turns.toHash(ctx)
	if err != nil {
		return err
	}
	matches := a.Users[name].Credentials.Match(password)
	if hashing.end(); !matches {
		a.broker.delayFailure()
		return httpapi.ErrLogIn
	}
	a.sealedPasswords.Store(name, seal)
	return nil
}

type httpUser struct{ access *access }

func (u httpUser) May(op acl.Operation, kind acl.Kind, name string) bool {
	return u.access.may(op, kind, name)
}

func (u httpUser) Need(op acl.Operation, kind acl.Kind, name string) error {
	return u.access.need(op, kind, name)
}
