package broker_test

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir-mq/weir/broker"
)

func TestNoSecretIsLoggedDescribedOrServedOverHTTP(t *testing.T) {
	dir := t.TempDir()
	b := startSecured(t, withHTTP, "log.dirs="+dir, "superuser=root:"+password, "zookeeper.digest=weir:"+password)
	wantStatus(t, b.Broker, http.StatusUnauthorized, "/metrics", password) // typed as a name
	root := b.as("root")
	shown := call[kmsg.Response](root, descriptionOf(4, ofBroker, "1")).AppendTo(nil)
	shown = call[kmsg.Response](root, &kmsg.DescribeUserSCRAMCredentialsRequest{}).AppendTo(shown)
	for _, path := range []string{"/metrics", "/api/cluster"} {
		status, body := httpGet(t, b.Broker, path, "root")
		wantEqual(t, path, status, http.StatusOK)
		shown = append(shown, body...)
	}
	must(t, b.Close())

	stored, err := broker.Backup(t.Context(), broker.Config{DataDir: dir, Settings: settingsOf()})
	must(t, err)
	secrets := []string{password, stored.Security().Secret}
	for _, c := range stored.Security().Users["root"].Credentials {
		for _, key := range [][]byte{c.StoredKey, c.ServerKey} {
			secrets = append(secrets, string(key), base64.StdEncoding.EncodeToString(key), fmt.Sprintf("%d", key))
		}
	}
	wantEqual(t, "a secret is shown", containsAny(string(shown), secrets...), false)
	wantEqual(t, "a secret is logged", b.logged(secrets...), false)
}
