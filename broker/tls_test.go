package broker_test

import (
	"crypto/tls"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir-mq/weir/broker"
)

func TestCertificateGivesThePrincipal(t *testing.T) {
	b := startSecured(t, "ssl.client.auth=requested", `ssl.principal.mapping.rules=RULE:CN=svc-(.*),O=Weir/$1/U,RULE:(CN=alice,.*)/$1/`)
	for i, user := range []string{"CN=alice,O=Weir", "BILLING", "bob"} {
		createTopic(b.admin, fmt.Sprint("t", i), 1)
		b.admin.grant(user, fmt.Sprint("Describe Topic t", i))
	}
	with := func(listener int, certificate string) *client {
		return dialTLS(t, b.Addrs()[listener], b.ca.trusting(certificate))
	}
	wantListed(t, call[*kmsg.MetadataResponse](with(onSSL, b.ca.issue("alice")), metadataFor(12)), "t0:1")
	wantListed(t, call[*kmsg.MetadataResponse](with(onSSL, b.ca.issue("svc-billing")), metadataFor(12)), "t1:1")
	with(onSSL, b.ca.issue("no-rule")).wantTurnedAway(metadataFor(12))
	with(onSSL, "").wantTurnedAway(metadataFor(12))
	with(onSSL, newAuthority(t).issue("alice")).wantTurnedAway(metadataFor(12))

	// With SASL, a certificate is no login.
	b.admin.putUser("bob")
	with(onSASLSSL, b.ca.issue("alice")).wantTurnedAway(metadataFor(12))
	wantListed(t, call[*kmsg.MetadataResponse](with(onSASLSSL, b.ca.issue("alice")).as("bob"), metadataFor(12)), "t2:1")
}

func TestRequestedCertificateMayBeMissing(t *testing.T) {
	b := startSecured(t, "listener.name.ssl.ssl.client.auth=requested", "super.users=User:CN=root,O=Weir", "ssl.enabled.protocols=TLSv1.3")
	createTopic(dialTLS(t, b.Addrs()[onSSL], b.ca.trusting(b.ca.issue("root"))), "t", 1)
	wantListed(t, call[*kmsg.MetadataResponse](b.dial(onSSL), metadataFor(12, "t")), "t:TOPIC_AUTHORIZATION_FAILED")
	older := b.ca.trusting("")
	older.MaxVersion = tls.VersionTLS12
	dialTLS(t, b.Addrs()[onSSL], older).wantTurnedAway(metadataFor(12))
}

func TestClientCertificatesNeedAnAuthority(t *testing.T) {
	_, err := broker.Start(broker.Config{DataDir: t.TempDir(), Listen: "SSL://127.0.0.1:0", Settings: map[string]string{
		"ssl.keystore.location": newAuthority(t).issue("broker"), "ssl.client.auth": "required",
	}})
	if err == nil || !strings.Contains(err.Error(), "--tls-ca") {
		t.Errorf("got %v", err)
	}
}

func TestCertificateWithoutATLSListenerStopsTheStart(t *testing.T) {
	_, err := broker.Start(broker.Config{DataDir: t.TempDir(), Listen: "127.0.0.1:0", Settings: map[string]string{
		"ssl.keystore.location": newAuthority(t).issue("broker"),
	}})
	if err == nil || !strings.Contains(err.Error(), "would encrypt nothing") {
		t.Errorf("got %v", err)
	}
}

func TestCertificatesAreReplacedWithoutARestart(t *testing.T) {
	b, next := startSecured(t), newAuthority(t)
	oldClient, newClient := b.ca.issue("alice"), next.issue("alice")
	open := dialTLS(t, b.Addrs()[onSSL], b.ca.trusting(oldClient))
	open.wantDone(metadataFor(13))

	served, renewed := b.ca.issue("broker"), next.trusting(newClient)
	stale := next.trusting(oldClient)
	must(t, os.Rename(next.issue("broker"), served))
	must(t, os.Rename(next.Path, b.ca.Path))
	awaitGroups(t, "the new certificate and authority", func() bool {
		c := dialTLS(t, b.Addrs()[onSSL], renewed)
		defer func() { _ = c.Close() }()
		_, err := try[kmsg.Response](c, metadataFor(13))
		return err == nil
	})
	dialTLS(t, b.Addrs()[onSSL], stale).wantTurnedAway(metadataFor(13))
	open.wantDone(metadataFor(13))
}

func TestEachListenerAdvertisesItsOwnAddress(t *testing.T) {
	b := startSecured(t, "advertised.listeners=SASL_SSL://localhost:0", "super.users=User:ANONYMOUS;User:alice")
	b.admin.putUser("alice")
	wantEqual(t, "the advertised host", strings.HasPrefix(b.Addrs()[onSASLSSL], "localhost:"), true)
	for listener, c := range []*client{b.admin, b.as("alice"), b.dial(onSASLSSL).as("alice")} {
		m := call[*kmsg.MetadataResponse](c, metadataFor(12)).Brokers[0]
		d := call[*kmsg.DescribeClusterResponse](c, kmsg.NewPtrDescribeClusterRequest()).Brokers[0]
		f := call[*kmsg.FindCoordinatorResponse](c, &kmsg.FindCoordinatorRequest{})
		got := fmt.Sprintf("%s:%d %s:%d %s:%d ", m.Host, m.Port, d.Host, d.Port, f.Host, f.Port)
		wantEqual(t, "addresses", got, strings.Repeat(b.Addrs()[listener]+" ", 3))
	}
}

func TestConnectionsOfOneAddressAreLimited(t *testing.T) {
	for _, settings := range [][]string{{"max.connections.per.ip=2"}, {"max.connections.per.ip=0", "max.connections.per.ip.overrides=127.0.0.1:2"}} {
		b := startSecured(t, settings...)
		b.admin.wantDone(&kmsg.ApiVersionsRequest{})
		second := b.dial(onSASLSSL)
		second.wantDone(&kmsg.ApiVersionsRequest{})
		b.dial(onSASL).wantTurnedAway(&kmsg.ApiVersionsRequest{})
		second.wantTurnedAway(metadataFor(12)) // which frees its place
		b.dial(onSASL).wantDone(&kmsg.ApiVersionsRequest{})
	}
}
