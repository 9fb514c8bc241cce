package main

import (
	"bufio"
	"bytes"
	"io"
	"log/slog"
	"strings"
	"sync"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir-mq/weir/broker"
)

// rig runs client commands in this process, against a broker of its own.
type rig struct {
	t    *testing.T
	addr string
	stop func() error
}

func newRig(t *testing.T) *rig {
	b, err := broker.Start(broker.Config{
		DataDir: t.TempDir(), Listen: "127.0.0.1:0", Logger: slog.New(slog.DiscardHandler),
		Settings: map[string]string{"log.journal.bytes": "4194304", "offsets.topic.num.partitions": "1", "transaction.state.log.num.partitions": "1"},
	})
	r := &rig{t: t}
	r.check(err)
	r.addr, r.stop = b.Addr(), sync.OnceValue(b.Close)
	t.Cleanup(func() { r.check(r.stop()) })
	return r
}

func (r *rig) check(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

func (r *rig) start(in io.Reader, out io.Writer, args ...string) <-chan error {
	cmd := rootCommand()
	cmd.SetIn(in)
	cmd.SetOut(out)
	cmd.SetArgs(append(args, "-b", r.addr))
	done := make(chan error, 1)
	go func() { done <- cmd.ExecuteContext(r.t.Context()) }()
	return done
}

func (r *rig) run(input string, args ...string) string {
	r.t.Helper()
	var out bytes.Buffer
	r.check(<-r.start(strings.NewReader(input), &out, args...))
	return out.String()
}

// typist starts produce on topic t, and returns a way to type a line into it.
func (r *rig) typist(args ...string) (typeLine func(string), done <-chan error) {
	r.run("", "topic", "create", "t")
	in, keyboard := io.Pipe()
	r.t.Cleanup(func() { r.check(keyboard.Close()) })
	return func(line string) {
		_, err := io.WriteString(keyboard, line)
		r.check(err)
	}, r.start(in, io.Discard, append([]string{"produce", "t"}, args...)...)
}

// watch starts a command, and returns a way to require its next line of output.
func (r *rig) watch(args ...string) (wantLine func(string), done <-chan error) {
	screen, out := io.Pipe()
	shown := bufio.NewReader(screen)
	return func(line string) {
		r.t.Helper()
		if got, err := shown.ReadString('\n'); got != line {
			r.t.Fatalf("got %q, %v; want %q", got, err, line)
		}
	}, r.start(nil, out, args...)
}

// transact sends values to topic t in a transaction, and returns a way to end that.
func (r *rig) transact(id string, values ...string) (end func(kgo.TransactionEndTry)) {
	client, err := kgo.NewClient(kgo.SeedBrokers(r.addr), kgo.TransactionalID(id), kgo.DefaultProduceTopic("t"))
	r.check(err)
	r.t.Cleanup(client.Close)
	r.check(client.BeginTransaction())
	for _, value := range values {
		r.check(client.ProduceSync(r.t.Context(), kgo.StringRecord(value)).FirstErr())
	}
	return func(how kgo.TransactionEndTry) { r.check(client.EndTransaction(r.t.Context(), how)) }
}
