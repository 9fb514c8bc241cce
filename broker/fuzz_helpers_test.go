package broker_test

import (
	"bytes"
	"errors"
	"io"
	"log/slog"
	"net"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir-mq/weir/broker"
)

// A target is the broker under a fuzz test. Inputs share it for speed, until one changes the
// metadata or many have run.
type target struct {
	root, dir string
	*broker.Broker
	topic  topic
	shape  []byte // of its metadata, as first set up
	inputs int

	mu     sync.Mutex
	alarms []string
}

func newTarget(f *testing.F) *target {
	tg := &target{root: f.TempDir()}
	f.Cleanup(func() {
		if tg.Broker != nil {
			tg.retire(f)
		}
	})
	return tg
}

// Write takes the broker's log. It survives a panic, and says so there.
func (tg *target) Write(line []byte) (int, error) {
	if containsAny(string(line), "level=ERROR", "panic") {
		tg.mu.Lock()
		defer tg.mu.Unlock()
		tg.alarms = append(tg.alarms, strings.ReplaceAll(string(line), `\n`, "\n"))
	}
	return len(line), nil
}

func (tg *target) wantNoAlarm(t testing.TB) {
	t.Helper()
	tg.mu.Lock()
	defer tg.mu.Unlock()
	for _, line := range tg.alarms {
		t.Errorf("the broker logged %.5000s", line)
	}
	tg.alarms = nil
}

func (tg *target) start(t testing.TB) {
	t.Helper()
	settings := settingsOf(quickGroups("log.fsync=never", "max.partitions=200", "num.network.threads=1")...)
	var err error
	tg.Broker, err = broker.Start(broker.Config{DataDir: tg.dir, Settings: settings, Logger: slog.New(slog.NewTextHandler(tg, nil))})
	must(t, err)
}

// retire checks that a new process can load what the inputs have stored.
func (tg *target) retire(t testing.TB) {
	t.Helper()
	must(t, tg.Close())
	tg.start(t)
	conn, err := net.Dial("tcp", tg.Addr())
	must(t, err)
	c := &client{t: t, Conn: conn}
	for deadline := time.Now().Add(patience); !c.groupsLoaded() || !c.transactionsLoaded(); {
		if tg.wantNoAlarm(t); t.Failed() || time.Now().After(deadline) {
			t.Error("the coordinators do not load")
			break
		}
	}
	must(t, errors.Join(conn.Close(), tg.Close(), os.RemoveAll(tg.dir)))
	tg.wantNoAlarm(t)
	tg.Broker = nil
}

// dial returns a connection that leaves no socket in TIME_WAIT.
func (tg *target) dial(t *testing.T) *client {
	c := dial(t, tg.Broker)
	must(t, c.Conn.(*net.TCPConn).SetLinger(0))
	return c
}

func (tg *target) shapeNow(c *client) []byte {
	settings := descriptionOf(0, ofBroker, "1")
	for _, name := range []string{tg.topic.name, "__consumer_offsets", "__transaction_state"} {
		settings.Resources = append(settings.Resources, descriptionOf(0, ofTopic, name).Resources...)
	}
	var shape []byte
	for _, req := range []kmsg.Request{metadataFor(12), settings, &kmsg.ListPartitionReassignmentsRequest{}} {
		shape = call[kmsg.Response](c, req).AppendTo(shape)
	}
	return shape
}

// run sets a scene for one input, and checks afterwards that the broker is well.
func (tg *target) run(t *testing.T, input func(scene)) {
	const inputsPerBroker = 500
	if tg.Broker == nil {
		var err error
		tg.dir, err = os.MkdirTemp(tg.root, "") //nolint:usetesting // It outlives t.
		must(t, err)
		tg.start(t)
		c := tg.dial(t)
		tg.topic, tg.inputs = newTopic(c, 2), 0
		tg.topic.store(batchOf("a", "b"), batchOf("c"))
		c.awaitCoordinators()
		tg.shape = tg.shapeNow(c)
	}
	defer tg.wantNoAlarm(t)
	c := tg.dial(t)
	tg.topic.client = c
	s := scene{x: newTransactor(tg.topic)}
	s.classic, s.consumer = testGroup{c, t, tg.Broker, "classic" + s.x.txnID}.joiner(), testGroup{c, t, tg.Broker, "consumer" + s.x.txnID}.beater("m", tg.topic)
	must(t, s.classic.Conn.(*net.TCPConn).SetLinger(0))
	s.classic.form(s.classic)
	s.consumer.beat(s.consumer.beatOf())
	s.workers, s.idle = testGroup{c, t, tg.Broker, "workers" + s.x.txnID}, testGroup{c, t, tg.Broker, "idle" + s.x.txnID}
	call[kmsg.Response](c, s.workers.shareBeatOf("m", 0, tg.topic))
	s.x.add(0)
	s.x.produce(s.x.writeOf(oldProduce, 0, "open")) // An earlier input may have fenced this id in the log.

	input(s)

	if tg.inputs++; !bytes.Equal(tg.shapeNow(c), tg.shape) || tg.inputs == inputsPerBroker {
		tg.retire(t)
	}
}

// wantSurvived sends a frame of any bytes, which the broker may answer or not, and hangs up.
func wantSurvived(c *client, frame []byte) {
	_, _ = c.Write(frame) // The broker may close before it has all.
	_ = c.Conn.(*net.TCPConn).CloseWrite()
	must(c.t, c.SetReadDeadline(time.Now().Add(patience)))
	if _, err := io.Copy(io.Discard, c); errors.Is(err, os.ErrDeadlineExceeded) {
		c.t.Error("the connection is still open")
	}
}
