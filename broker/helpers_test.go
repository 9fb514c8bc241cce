package broker_test

import (
	"fmt"
	"io"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
	"go.uber.org/goleak"

	"github.com/weir-mq/weir/broker"
)

// patience bounds every wait, so that a hang fails its own test.
const patience = time.Minute

// longPoll is a wait that outlasts patience, so only a wake-up ends it in time.
const longPoll = int32(10 * patience / time.Millisecond)

// soonMs is a timeout that a test waits out.
const soonMs = 50

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// start runs a broker with the given key=value settings, on a new folder unless they name one.
func start(t testing.TB, settings ...string) *broker.Broker {
	t.Helper()
	return startLogging(t, t.Output(), settings...)
}

func startLogging(t testing.TB, log io.Writer, settings ...string) *broker.Broker {
	t.Helper()
	values := settingsOf(append([]string{"log.dirs=" + t.TempDir()}, settings...)...)
	b, err := broker.Start(broker.Config{Settings: values, Logger: slog.New(slog.NewTextHandler(log, nil))})
	must(t, err)
	t.Cleanup(func() {
		if err := b.Close(); err != nil {
			t.Error(err)
		}
	})
	return b
}

// settingsOf gives a broker a free port and a small journal, and then key=value settings, of which a later one wins.
func settingsOf(settings ...string) map[string]string {
	values := map[string]string{"listeners": "127.0.0.1:0", "log.journal.bytes": "1048576"}
	for _, setting := range settings {
		key, value, _ := strings.Cut(setting, "=")
		values[key] = value
	}
	return values
}

// awaitFailure waits for a broker to fail for the given cause.
func awaitFailure(t *testing.T, b *broker.Broker, cause string) {
	t.Helper()
	select {
	case err := <-b.Failed():
		if !strings.Contains(err.Error(), cause) {
			t.Errorf("the broker has failed with %q, want %q", err, cause)
		}
	case <-time.After(patience):
		t.Fatal("the broker has not failed")
	}
}

// A logBuffer keeps what a broker logs.
type logBuffer struct {
	mu   sync.Mutex
	text strings.Builder
}

func (l *logBuffer) Write(line []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.Write(line)
}

func (l *logBuffer) logged(anyOf ...string) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return containsAny(l.text.String(), anyOf...)
}

// eventually polls for a condition, for as long as patience lasts.
func eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for poll, giveUp := time.Tick(5*time.Millisecond), time.After(patience); !holds(); {
		select {
		case <-poll:
		case <-giveUp:
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

// atEveryVersion runs test once for each version of an API that kmsg knows.
func atEveryVersion(t *testing.T, key kmsg.Key, test func(t *testing.T, version int16)) {
	for version := range key.Request().MaxVersion() + 1 {
		t.Run(fmt.Sprintf("v%d", version), func(t *testing.T) { test(t, version) })
	}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantEqual[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %.300v, want %.300v", what, fmt.Sprint(got), fmt.Sprint(want))
	}
}

// wantAnswer compares an error code with want, which is nil for success.
func wantAnswer(t testing.TB, what any, code int16, want *kerr.Error) {
	t.Helper()
	if got := kerr.TypedErrorForCode(code); got != want {
		t.Errorf("%+v: got %v, want %v", what, got, want)
	}
}

// containsAny says whether any of the parts is in the text.
func containsAny(text string, parts ...string) bool {
	return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(text, part) })
}
