package config

import (
	"errors"
	"fmt"
	"strings"
	"testing"
)

func inContainer(variables ...string) Sources {
	return Sources{
		Environ: append(variables, "WEIR_CONTAINER=true"),
		Host:    &Host{Procs: 8, OwnIP: func() (string, error) { return "172.17.0.2", nil }},
	}
}

func TestListenersOfAContainer(t *testing.T) {
	const open, usual = "WEIR_INSECURE=true ", "127.0.0.1:9092 172.17.0.2:19092"
	for variables, want := range map[string]string{
		open:                                            usual,
		"WEIR_SUPERUSER=a:b":                            "login 127.0.0.1:9092 login 172.17.0.2:19092",
		open + "WEIR_SUPERUSER=a:b":                     "login 127.0.0.1:9092 login 172.17.0.2:19092",
		"WEIR_SUPERUSER=a:b WEIR_TLS_CERT=c":            "tls login 127.0.0.1:9092 tls login 172.17.0.2:19092",
		open + "WEIR_ADVERTISE=example.com:80":          "example.com:80 172.17.0.2:19092",
		open + "WEIR_ADVERTISE=containers://weir:19092": "127.0.0.1:9092 weir:19092",
		"WEIR_SSL_CLIENT_AUTH=required WEIR_TLS_CERT=c WEIR_TLS_CA=c":   "tls 127.0.0.1:9092 tls 172.17.0.2:19092",
		"WEIR_LISTEN=127.0.0.1:5":                                       "127.0.0.1:5",
		"WEIR_LISTEN=SASL_PLAINTEXT://:5 WEIR_ADVERTISE=example.com:80": "login example.com:80",
	} {
		var got []string
		for _, l := range mustParseLoaded(t, inContainer(strings.Fields(variables)...)).Listeners {
			if l.TLS {
				got = append(got, "tls")
			}
			if l.SASL {
				got = append(got, "login")
			}
			got = append(got, l.Advertise)
		}
		wantEqual(t, variables+": "+strings.Join(got, " "), variables+": "+want)
	}
	b := mustParseLoaded(t, inContainer("WEIR_INSECURE=true"))
	wantEqual(t, b.PeerListener.Advertise+" "+b.HTTP+" "+b.DataDir, "172.17.0.2:19092 0.0.0.0:9680 /var/lib/weir")
	b = mustParseLoaded(t, inContainer("WEIR_INSECURE=true", "WEIR_HTTP=127.0.0.1:9680", "WEIR_LOG_DIR=/d"))
	wantEqual(t, b.HTTP+" "+b.DataDir, "127.0.0.1:9680 /d")
}

func TestAContainerIsClosedByDefault(t *testing.T) {
	for variables, want := range map[string]string{
		"":                              "WEIR_INSECURE=true",
		"WEIR_TLS_CERT=c":               "WEIR_SUPERUSER",
		"WEIR_SSL_CLIENT_AUTH=required": "no authentication",
		"WEIR_LISTENER_SECURITY_PROTOCOL_MAP=HOST:PLAINTEXT,CONTAINERS:PLAINTEXT": "no authentication",
		"WEIR_INSECURE=true WEIR_ADVERTISE=0.0.0.0:9092":                          "wildcard",
		"WEIR_INSECURE=true WEIR_ADVERTISE=CONTAINERS://[::]:9092":                "wildcard",
	} {
		if _, err := Load(inContainer(strings.Fields(variables)...)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want an error with %q", variables, err, want)
		}
	}

	// A repair or a backup opens no port, and so needs no credentials.
	tool := inContainer()
	tool.Host = nil
	wantEqual(t, mustParseLoaded(t, tool).DataDir, "/var/lib/weir")

	lost, from := errors.New("no address"), inContainer("WEIR_INSECURE=true")
	from.Host.OwnIP = func() (string, error) { return "", lost }
	if _, err := Load(from); !errors.Is(err, lost) {
		t.Errorf("got %v, want %v", err, lost)
	}
}

func TestDefaultsFitTheCgroup(t *testing.T) {
	for _, c := range []struct {
		host Host
		set  Values
		want string
	}{
		{Host{Procs: 2, Cores: 1, MemoryBytes: 512 << 20}, nil, "queues 64+64, request 32, fetch 32, keys 32, 0 × batch 32"},
		{Host{Procs: 64, MemoryBytes: 512 << 20}, nil, "queues 64+64, request 32, fetch 32, keys 32, 2 × batch 32"},
		{Host{Procs: 2, MemoryBytes: 16 << 20}, nil, "queues 4+4, request 4, fetch 4, keys 4, 1 × batch 4"},
		{Host{Procs: 8, MemoryBytes: 8 << 30}, nil, "queues 512+512, request 100, fetch 55, keys 128, 0 × batch 128"},
		{Host{Procs: 8}, nil, "queues 512+512, request 100, fetch 55, keys 128, 0 × batch 128"},
		{
			Host{Procs: 2, MemoryBytes: 512 << 20}, Values{"socket.request.max.bytes": "104857600", "max.decompressed.batch.bytes": "134217728"},
			"queues 100+64, request 100, fetch 32, keys 32, 1 × batch 128",
		},
	} {
		b := mustParseLoaded(t, Sources{Host: &c.host, Set: c.set})
		wantEqual(t, fmt.Sprintf("queues %d+%d, request %d, fetch %d, keys %d, %d × batch %d", b.QueuedMaxRequestBytes>>20, b.QueuedMaxResponseBytes>>20,
			b.MaxRequestBytes>>20, b.FetchMaxBytes>>20, b.Storage.Cleaner.DedupeBytes>>20, b.Decompressions, b.MaxDecompressedBytes>>20), c.want)
	}
	limited := &Host{Procs: 64, Cores: 37}
	wantEqual(t, mustParseLoaded(t, Sources{Host: limited}).NetworkThreads, 37)
	wantEqual(t, mustParseLoaded(t, Sources{Host: limited, Flags: map[string]string{"loops": "5"}}).NetworkThreads, 5)
}
