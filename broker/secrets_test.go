package broker_test

import (
	"context"
	"crypto/tls"
	"encoding/base64"
	"fmt"
	"log/slog"
	"net/http"
	"sync"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir-mq/weir/broker"
	"github.com/weir-mq/weir/internal/certs"
)

func TestNoSecretIsLoggedDescribedOrServedOverHTTP(t *testing.T) {
	dir := t.TempDir()
	b := startSecured(t, withHTTP, "log.dirs="+dir, "superuser=root:"+password, "zookeeper.digest=weir:"+password)
	wantStatus(t, b.Broker, http.StatusUnauthorized, "/metrics", password) // typed as a name
	root := b.as("root")
	shown := call[kmsg.Response](root, descriptionOf(4, kmsg.ConfigResourceTypeBroker, "1")).AppendTo(nil)
	shown = call[kmsg.Response](root, &kmsg.DescribeUserSCRAMCredentialsRequest{}).AppendTo(shown)
	for _, path := range []string{"/metrics", "/api/cluster"} {
		status, body := httpGet(t, b.Broker, path, "root")
		wantEqual(t, path, status, http.StatusOK)
		shown = append(shown, body...)
	}
	must(t, b.Close())

	stored, err := broker.Backup(t.Context(), broker.Config{DataDir: dir, Settings: map[string]string{"log.journal.bytes": "1048576"}})
	must(t, err)
	secrets := []string{password, stored.Security().Secret}
	for _, c := range stored.Security().Users["root"].Credentials {
		for _, key := range [][]byte{c.StoredKey, c.ServerKey} {
			secrets = append(secrets, string(key), base64.StdEncoding.EncodeToString(key), fmt.Sprintf("%d", key))
		}
	}
	wantEqual(t, "a secret is shown", has(string(shown), secrets...), false)
	wantEqual(t, "a secret is logged", b.logged(secrets...), false)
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
