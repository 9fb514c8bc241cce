package main

import (
	"bufio"
	"bytes"
	"io"
	"log/slog"
	"strconv"
	"strings"
	"sync"
	"testing"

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

func TestLinesKeepEveryByte(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	long := strings.Repeat("x", 1048588-batchOverhead) + "\n" + strings.Repeat("fits once compressed ", 100_000)
	input := "\ufeffa\r\n\n\n \t\n\x00\xff\n" + long + "\n" + strings.Repeat("many short lines\n", 70_000) + "no newline"
	r.run(input, "produce", "t")
	if got := r.run("", "consume", "t", "-e"); got != input+"\n" {
		t.Errorf("got %d bytes back that differ from the %d sent", len(got), len(input)+1)
	}
	if got := r.run("", "consume", "t", "-n", "5", "--json"); !strings.Contains(got, `"value_base64":"AP8="`) {
		t.Errorf("bytes that are not UTF-8 came out as %s", got)
	}
}

func TestEndlessLineIsRefused(t *testing.T) {
	t.Parallel()
	input := io.MultiReader(strings.NewReader("short\n"), bytes.NewReader(make([]byte, maxLineBytes+1)))
	err := new(inputFormat).eachLine(input, func(int64, []byte) error { return nil })
	if err == nil || !strings.Contains(err.Error(), "line 2 is over") {
		t.Errorf("got %v", err)
	}
}

func TestTypedLinesArriveAtOnce(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	typeLine, _ := r.typist()
	screen, out := io.Pipe()
	consumed := r.start(nil, out, "consume", "t", "-n", "2")
	shown := bufio.NewReader(screen)
	for _, line := range []string{"one\n", "two\n"} {
		typeLine(line)
		if got, err := shown.ReadString('\n'); got != line {
			t.Fatalf("got %q, %v; want %q", got, err, line)
		}
	}
	r.check(<-consumed)
}

func TestProduceFailsWhenTheBrokerGoes(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	typeLine, produced := r.typist("--timeout", "2s")
	typeLine("kept\n")
	r.run("", "consume", "t", "-n", "1")
	r.check(r.stop())
	typeLine("lost\n")
	if err := <-produced; err == nil || !strings.Contains(err.Error(), "was not acknowledged") {
		t.Errorf("got %v", err)
	}
}

func TestConsumeEndsOnTrimmedPartitions(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.run("a\nb\nc\n", "produce", "t")
	for i, want := range []string{"b\nc\n", "c\n", ""} {
		r.run("", "topic", "trim", "t", "--before", strconv.Itoa(i+1), "--yes")
		if got := r.run("", "consume", "t", "-e"); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestNamesCannotDriveTheTerminal(t *testing.T) {
	if got, want := printable("é\x1b[2J\n\u202e"), `é\x1b[2J\n\u202e`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
