package broker

import (
	"crypto/tls"
	"crypto/x509/pkix"
	"encoding/asn1"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/weir-mq/weir/internal/acl"
	"github.com/weir-mq/weir/internal/config"
	"github.com/weir-mq/weir/internal/peer"
)

var clientAuths = map[string]tls.ClientAuthType{
	"none": tls.NoClientCert, "requested": tls.VerifyClientCertIfGiven, "required": tls.RequireAndVerifyClientCert,
}

// serverTLS gives each connection the files as they are then. No session is resumed, which would outlive them.
func (b *Broker) serverTLS(l *config.Listener) (*tls.Config, error) {
	if l.ClientAuth != "none" && l.Files.Authorities == "" { // or Go would trust every public authority
		return nil, errors.New("ssl.client.auth needs the authority of the clients' certificates: give its PEM file with --tls-ca")
	}
	source, err := l.Files.Watch(b.log)
	if err != nil {
		return nil, fmt.Errorf("cannot set up TLS: %w", err)
	}
	return &tls.Config{GetConfigForClient: func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
		m := source.Current()
		c := &tls.Config{
			Certificates: m.Certificates, ClientCAs: m.Authorities, ClientAuth: clientAuths[l.ClientAuth],
			MinVersion: l.MinTLSVersion, MaxVersion: l.MaxTLSVersion, SessionTicketsDisabled: true, DynamicRecordSizingDisabled: true,
		}
		if l == b.settings.PeerListener && slices.Contains(hello.SupportedProtos, peer.Protocol) {
			c.ClientAuth, c.NextProtos = tls.NoClientCert, []string{peer.Protocol}
		}
		return c, nil
	}}, nil
}

// principalOf returns "" for a certificate that no rule takes.
func principalOf(state *tls.ConnectionState, rules config.PrincipalRules) string {
	if state == nil || len(state.VerifiedChains) == 0 {
		return acl.Anonymous
	}
	if user := rules.User(subjectOf(state.PeerCertificates[0].RawSubject)); user != "" {
		return acl.UserPrefix + user
	}
	return ""
}

// keywords are the types that RFC 2253, and so Java, has a name for.
var keywords = map[string]string{
	"2.5.4.3": "CN", "2.5.4.6": "C", "2.5.4.7": "L", "2.5.4.8": "ST", "2.5.4.9": "STREET", "2.5.4.10": "O", "2.5.4.11": "OU",
	"0.9.2342.19200300.100.1.25": "DC", "0.9.2342.19200300.100.1.1": "UID",
}

// subjectOf spells a subject as Java does, so that ACLs and rules carry over from Kafka. Go's own spelling
// sorts the parts, and has other names for some.
func subjectOf(raw []byte) string {
	type attribute struct {
		Type  asn1.ObjectIdentifier
		Value asn1.RawValue
	}
	type attributeSET []attribute
	var sets []attributeSET
	_, _ = asn1.Unmarshal(raw, &sets) // the handshake has parsed it
	var parts []string
	for _, set := range slices.Backward(sets) {
		var pairs []string
		for _, a := range set {
			var text string
			if _, err := asn1.Unmarshal(a.Value.FullBytes, &text); err != nil || keywords[a.Type.String()] == "" {
				pairs = append(pairs, fmt.Sprintf("%v=#%x", a.Type, a.Value.FullBytes))
			} else {
				escaped := pkix.Name{CommonName: text}.String()
				pairs = append(pairs, keywords[a.Type.String()]+"="+strings.TrimPrefix(escaped, "CN="))
			}
		}
		parts = append(parts, strings.Join(pairs, "+"))
	}
	return strings.Join(parts, ",")
}
