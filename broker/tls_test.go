package broker_test

import (
	"context"
	"crypto/tls"
	"fmt"
	"log/slog"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir-mq/weir/broker"
	"github.com/weir-mq/weir/internal/certs"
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
	eventually(t, "the new certificate and authority", func() bool {
		c := dialTLS(t, b.Addrs()[onSSL], renewed)
		defer func() { _ = c.Close() }()
		_, err := try[kmsg.Response](c, metadataFor(13))
		return err == nil
	})
	dialTLS(t, b.Addrs()[onSSL], stale).wantTurnedAway(metadataFor(13))
	open.wantDone(metadataFor(13))
}

// The digest follows the handshake, so whoever gets past that has it.
func TestZooKeepersCertificateIsChecked(t *testing.T) {
	ca := newAuthority(t)
	for trusted, issuer := range map[bool]authority{true: ca, false: newAuthority(t)} {
		m, err := certs.Files{Certificate: issuer.issue("zookeeper")}.Load()
		must(t, err)
		server, err := tls.Listen("tcp", "127.0.0.1:0", &tls.Config{Certificates: m.Certificates})
		must(t, err)
		ctx, cancel := context.WithCancel(t.Context())
		var dialing sync.WaitGroup
		dialing.Go(func() {
			_, _ = broker.Backup(ctx, broker.Config{Logger: slog.New(slog.DiscardHandler), Settings: map[string]string{ // no ZooKeeper answers
				"zookeeper.connect": server.Addr().String(), "zookeeper.session.timeout.ms": fmt.Sprint(patience.Milliseconds()),
				"zookeeper.ssl.client.enable": "true", "zookeeper.ssl.truststore.location": ca.Path,
			}})
			_ = server.Close() // which ends an Accept that nobody comes to
		})
		conn, err := server.Accept()
		must(t, err)
		err = conn.(*tls.Conn).Handshake()
		wantEqual(t, fmt.Sprint("the handshake is accepted (", err, ")"), err == nil, trusted)
		cancel()
		_ = conn.Close() // the other end may have gone
		dialing.Wait()
	}
}
