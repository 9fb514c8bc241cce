package config

import (
	"crypto/tls"
	"fmt"
	"os"
	"testing"
	"time"
)

func TestListenersHaveTheirOwnSettings(t *testing.T) {
	b := mustParseLoaded(t, Sources{
		File: writeFile(t, `
listeners=outside://:9093,IN_SIDE://127.0.0.1:9094,SASL_PLAINTEXT://localhost:9095
listener.security.protocol.map=OUTSIDE:SASL_SSL,in_side:SSL
advertised.listeners=OUTSIDE://a.example:443
inter.broker.listener.name=in_side
connections.max.reauth.ms=1000
listener.name.outside.sasl.enabled.mechanisms=SCRAM-SHA-512
listener.name.outside.ssl.enabled.protocols=TLSv1.3
listener.name.outside.ssl.keystore.location=outside.pem
listener.name.IN_SIDE.ssl.client.auth=none
listener.name.in_side.ssl.principal.mapping.rules=DEFAULT`),
		Environ: []string{"WEIR_LISTENER_NAME_IN_SIDE_SSL_CLIENT_AUTH=required"},
		Set:     Values{"listener.name.OUTSIDE.ssl.keystore.location": "newer.pem"},
		Flags:   map[string]string{"tls-cert": "all.pem"},
	})
	var got []string
	for _, l := range b.Listeners {
		got = append(got, fmt.Sprintln(l.Name, l.Advertise, l.TLS, l.SASL, l.Files.Certificate, l.ClientAuth, l.MinTLSVersion == tls.VersionTLS13, len(l.Mechanisms)))
	}
	wantEqual(t, got, []string{
		"OUTSIDE a.example:443 true true newer.pem none true 1\n",
		"IN_SIDE 127.0.0.1:9094 true false all.pem required false 3\n",
		"SASL_PLAINTEXT localhost:9095 false true all.pem none false 3\n",
	})
	wantEqual(t, []any{b.PeerListener == &b.Listeners[1], b.Listeners[2].ReauthAfter}, []any{true, time.Second})
}

func TestAdvertised(t *testing.T) {
	hostname, err := os.Hostname()
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		static Values
		host   string
		port   int32
	}{
		{Values{"listeners": "localhost:0"}, "localhost", 77},
		{Values{"listeners": "plaintext://[::1]:77"}, "::1", 77},
		{Values{"listeners": "0.0.0.0:0", "insecure": "true"}, hostname, 77},
		{Values{"listeners": ":77", "insecure": "true", "advertised.listeners": "PLAINTEXT://a.example:5"}, "a.example", 5},
	} {
		host, port := mustParse(t, c.static).Listeners[0].Advertised(77)
		wantEqual(t, []any{host, port}, []any{c.host, c.port})
	}
}

func TestPrincipalRules(t *testing.T) {
	const rules = `RULE:^CN=(.*?),OU=Services.*$/$1/, RULE:^CN=(.*?),OU=(.*?),O=x$/$1_at_$2/L,RULE:CN=a\/(b{1,2})/c\/$1/U`
	for _, c := range [][3]string{
		{rules, "CN=Billing,OU=Services,O=x", "Billing"},
		{rules, "CN=Ann,OU=Admin,O=x", "ann_at_admin"},
		{rules, "CN=a/bb", "C/BB"},
		{rules, "O=y,CN=a/b", ""},
		{rules + ",DEFAULT", "O=y,CN=$1", "O=y,CN=$1"},
	} {
		wantEqual(t, mustParse(t, Values{"ssl.principal.mapping.rules": c[0]}).Listeners[0].PrincipalRules.User(c[1]), c[2])
	}
}
