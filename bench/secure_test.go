package bench_test

import (
	"crypto/tls"
	"errors"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/weir-mq/weir/bench"
	"github.com/weir-mq/weir/internal/testca"
)

func TestRunsOverTLSWithEachKindOfLogin(t *testing.T) {
	files, material, err := testca.ForServer(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	load := loadFor(t, "SASL_SSL://127.0.0.1:0", map[string]string{"ssl.keystore.location": files.Certificate, "superuser": "admin:secret"})
	load.TLS, load.BatchBytes = &tls.Config{RootCAs: material.Authorities}, 40_000 // several records of TLS
	load.Rate = 50
	for _, load.SASL = range []sasl.Mechanism{
		scram.Auth{User: "admin", Pass: "secret"}.AsSha256Mechanism(), plain.Auth{User: "admin", Pass: "secret"}.AsMechanism(),
	} {
		for _, run := range []runFunc{bench.Produce, bench.Consume, bench.Latency} {
			wantCounted(t, load.SASL.Name(), mustRun(t, run, load))
		}
	}
	load.SASL = plain.Auth{User: "admin", Pass: "wrong"}.AsMechanism()
	if _, err := bench.Produce(t.Context(), load); !errors.Is(err, kerr.SaslAuthenticationFailed) {
		t.Errorf("with a wrong password, got %v", err)
	}
}
