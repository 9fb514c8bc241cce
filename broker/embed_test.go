package broker_test

import (
	"log/slog"
	"net"
	"testing"

	"go.uber.org/goleak"

	"github.com/weir-mq/weir/broker"
)

// The package's TestMain looks for goroutines only once every client has gone too.
func TestEmbeddedBrokersLeaveNothingBehind(t *testing.T) {
	before := goleak.IgnoreCurrent()
	var brokers []*broker.Broker
	for range 2 {
		b, err := broker.Start(broker.Config{DataDir: t.TempDir(), Listen: "127.0.0.1:0", Logger: slog.New(slog.DiscardHandler)})
		must(t, err)
		t.Cleanup(func() { must(t, b.Close()) }) // a second Close is harmless
		wantEqual(t, "the HTTP address", b.HTTPAddr(), "")
		tp := newTopic(dial(t, b), 1)
		tp.store(batchOf("a"))
		tp.park(tp.fetchOf(1))
		brokers = append(brokers, b)
	}
	if _, err := broker.Start(broker.Config{DataDir: t.TempDir(), Listen: brokers[0].Addr()}); err == nil {
		t.Fatal("a broker started on a port that is taken")
	}
	for _, b := range brokers {
		must(t, b.Close())
		l, err := net.Listen("tcp", b.Addr())
		must(t, err)
		must(t, l.Close())
	}
	goleak.VerifyNone(t, before)
}
