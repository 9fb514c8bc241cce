package meta_test

import (
	"net"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/weir-mq/weir/coord/meta"
)

// listen returns the address of a server that greets each client and keeps the connection open.
func listen(t *testing.T, greeting string) string {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	done := make(chan struct{})
	t.Cleanup(func() { must(t, l.Close()); <-done })
	go func() {
		defer close(done)
		for conn, err := l.Accept(); err == nil; conn, err = l.Accept() {
			defer func() { _ = conn.Close() }()
			_, _ = conn.Write([]byte(greeting))
		}
	}()
	return l.Addr().String()
}

func TestDialRefusesABadAddress(t *testing.T) {
	host := listen(t, "")
	for address, want := range map[string]string{
		"":                           "not a host and a port",
		"127.0.0.1":                  "not a host and a port",
		host + ",":                   "not a host and a port",
		"127.0.0.1:0":                "no port from 1 to 65535",
		"127.0.0.1:70000":            "no port from 1 to 65535",
		host + "/a," + host + "/a":   "must come once",
		host + "/a//b":               `part ""`,
		host + "/a/..":               `part ".."`,
		host + "/a\nb":               `part "a\nb"`,
		host + "/zookeeper/anything": "ZooKeeper's own",
	} {
		_, err := meta.DialZooKeeper(t.Context(), meta.ZooKeeperConfig{Address: address})
		wantText(t, err, want, "write HOST:PORT")
	}
	_, err := meta.DialZooKeeper(t.Context(), meta.ZooKeeperConfig{Address: host, SessionTimeout: -time.Second})
	wantText(t, err, "session timeout")
}

func TestDialSaysWhyItFailed(t *testing.T) {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	causes := map[string]string{
		l.Addr().String(): "connection refused",
		listen(t, ""):     "answer",
		listen(t, "HTTP/1.1 400 Bad Request\r\n"): "does not speak ZooKeeper's protocol",
	}
	must(t, l.Close())
	defer goleak.VerifyNone(t, goleak.IgnoreCurrent())
	for address, cause := range causes {
		_, err := meta.DialZooKeeper(t.Context(), meta.ZooKeeperConfig{Address: address, SessionTimeout: 2 * time.Second})
		wantText(t, err, address, cause, "check the address")
	}
}
