package main

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"syscall"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// denied has the resource that each of a broker's denials is about.
var denied = map[error]string{
	kerr.TopicAuthorizationFailed: "topic", kerr.GroupAuthorizationFailed: "group",
	kerr.ClusterAuthorizationFailed: "cluster", kerr.TransactionalIDAuthorizationFailed: "transactional id",
}

// errorText words the denials in an error. It goes by their text, since kadm does not wrap every error that it quotes.
func errorText(err error) string {
	text := err.Error()
	for denial, resource := range denied {
		text = strings.ReplaceAll(text, denial.Error(),
			"denied by the ACLs on the "+resource+": the broker's log names the operation, which weir acl create can allow")
	}
	return text
}

// whyUnreachable explains a failed first request. A broker that turns the client away says more than one that is down.
func (f *clientFlags) whyUnreachable(ctx context.Context, client *kgo.Client, last error) error {
	for i, seed := range client.SeedBrokers() {
		err := last
		if i < len(f.brokers)-1 {
			_, err = seed.Request(ctx, &kmsg.MetadataRequest{Topics: []kmsg.MetadataRequestTopic{}})
		}
		if why := f.credentials.whyRefused(ctx, f.brokers[i], err); why != "" {
			return fmt.Errorf("the broker at %s %s", f.brokers[i], why)
		}
	}
	if dial, ok := errors.AsType[*net.OpError](last); ok {
		last = dial.Err
	}
	return fmt.Errorf("no broker answers at %s (%w): start one with weir serve, or name another with -b HOST:PORT",
		strings.Join(f.brokers, ","), last)
}

// whyRefused returns "" unless err comes of a mismatch between the credentials and the listener at addr.
func (c credentials) whyRefused(ctx context.Context, addr string, err error) string {
	const wantsCertificate = "a certificate from an authority that it trusts: give one with --tls-cert and --tls-key"
	network, _ := errors.AsType[*net.OpError](err)
	unverified, _ := errors.AsType[*tls.CertificateVerificationError](err)
	_, unknownAuthority := errors.AsType[x509.UnknownAuthorityError](err)
	hungUp := errors.Is(err, io.EOF) || errors.Is(err, syscall.ECONNRESET) || errors.Is(err, syscall.EPIPE)
	switch {
	case err == nil, ctx.Err() != nil, network != nil && network.Op == "dial":
	case errors.Is(err, kerr.SaslAuthenticationFailed):
		return fmt.Sprintf("refuses the login of user %q by %s: the name or the password is wrong", c.user, c.login.Name())
	case errors.Is(err, kerr.UnsupportedSaslMechanism):
		return "does not offer " + c.login.Name() + ": choose another with --mechanism"
	case errors.Is(err, kerr.IllegalSaslState):
		return "takes no logins there: leave out the user, or name a SASL listener with -b"
	case unknownAuthority:
		return "has a certificate from an authority that is not trusted: give that authority's PEM file with --tls-ca"
	case unverified != nil:
		return fmt.Sprintf("has a certificate that cannot be accepted (%v): use a name that it is for, or give the broker a new one", unverified.Err)
	case network != nil && network.Op == "remote error":
		return fmt.Sprintf("ends the TLS handshake (%v), and may want %s", network.Err, wantsCertificate)
	case c.tls == nil && speaksTLS(ctx, addr):
		return "uses TLS: give --tls, or its authority's PEM file with --tls-ca"
	case c.tls != nil && !speaksTLS(ctx, addr):
		return "does not use TLS there: give --tls=false, or name a TLS listener with -b"
	case hungUp && c.login == nil && c.tls == nil:
		return "hangs up, and may want a login: give --user"
	case hungUp && c.login == nil:
		return "hangs up, and may want a login: give --user. Or it wants " + wantsCertificate
	case hungUp && c.tls != nil:
		return "hangs up, and may want " + wantsCertificate
	}
	return ""
}

// speaksTLS tries a handshake, because a listener that gets the wrong protocol only hangs up.
func speaksTLS(ctx context.Context, addr string) bool {
	if _, _, err := net.SplitHostPort(addr); err != nil {
		addr = net.JoinHostPort(strings.Trim(addr, "[]"), "9092") // as kgo does
	}
	// No authority is trusted, so the handshake ends at the broker's certificate.
	_, err := (&tls.Dialer{Config: &tls.Config{RootCAs: x509.NewCertPool()}}).DialContext(ctx, "tcp", addr)
	_, shown := errors.AsType[*tls.CertificateVerificationError](err)
	return shown
}
