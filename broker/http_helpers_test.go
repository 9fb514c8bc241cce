package broker_test

import (
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strconv"
	"testing"

	"github.com/weir-mq/weir/broker"
)

const withHTTP = "http.listener=127.0.0.1:0"

// httpGetAs gets a path of the HTTP port, over TLS if config is set, and with a name and a password if they are given.
func httpGetAs(t testing.TB, b *broker.Broker, path string, config *tls.Config, login ...string) (status int, body string) {
	t.Helper()
	scheme := map[bool]string{false: "http://", true: "https://"}[config != nil]
	req, err := http.NewRequestWithContext(t.Context(), http.MethodGet, scheme+b.HTTPAddr()+path, nil)
	must(t, err)
	if login != nil {
		req.SetBasicAuth(login[0], login[1])
	}
	resp, err := (&http.Transport{TLSClientConfig: config, DisableKeepAlives: true}).RoundTrip(req)
	must(t, err)
	data, err := io.ReadAll(resp.Body)
	must(t, errors.Join(err, resp.Body.Close()))
	wantEqual(t, "it asks for a login", resp.Header.Get("WWW-Authenticate") != "", resp.StatusCode == http.StatusUnauthorized)
	return resp.StatusCode, string(data)
}

// httpGet logs in as the user, if one is given.
func httpGet(t testing.TB, b *broker.Broker, path string, user ...string) (status int, body string) {
	t.Helper()
	if user == nil {
		return httpGetAs(t, b, path, nil)
	}
	return httpGetAs(t, b, path, nil, user[0], password)
}

func wantStatus(t testing.TB, b *broker.Broker, want int, path string, user ...string) {
	t.Helper()
	status, _ := httpGet(t, b, path, user...)
	wantEqual(t, fmt.Sprint(path, " for ", user), status, want)
}

// view gets what a page of the console would.
func view[T any](t testing.TB, b *broker.Broker, path string, user ...string) (answer T) {
	t.Helper()
	status, body := httpGet(t, b, "/api/"+path, user...)
	if status != http.StatusOK {
		t.Fatalf("%s: got %d %s", path, status, body)
	}
	must(t, json.Unmarshal([]byte(body), &answer))
	return answer
}

// samples are Weir's own metrics, by their names and labels without "weir_".
type samples map[string]float64

func scrape(t testing.TB, b *broker.Broker, user ...string) samples {
	t.Helper()
	status, text := httpGet(t, b, "/metrics", user...)
	wantEqual(t, "the status of a scrape", status, http.StatusOK)
	all := samples{}
	for _, match := range regexp.MustCompile(`(?m)^weir_(.*) (\S+)$`).FindAllStringSubmatch(text, -1) {
		value, err := strconv.ParseFloat(match[2], 64)
		must(t, err)
		all[match[1]] = value
	}
	return all
}

func (s samples) want(t testing.TB, want samples) {
	t.Helper()
	for name, value := range want {
		if got, found := s[name]; !found || got != value {
			t.Errorf("%s: got %v (found: %v), want %v", name, got, found, value)
		}
	}
}

func requestCount(api string) string { return `request_duration_seconds_count{api="` + api + `"}` }
