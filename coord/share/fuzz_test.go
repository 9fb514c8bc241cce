package share

import (
	"testing"
	"time"

	"github.com/weir-mq/weir/internal/config"
)

func FuzzPages(f *testing.F) {
	w, d := newWindow(5), &config.Delivery{LockDuration: time.Second, CountLimit: 5, MaxRecordLocks: 10}
	fetchAll(w, d, 1, 9)
	f.Add(w.encode()[0], appendNumbers(nil, 1, 2, 3, 2, 0))
	f.Add(w.encode()[0], appendNumbers(nil, 6, 1, 1, 0, 0))
	f.Fuzz(func(t *testing.T, first, other []byte) {
		w, err := pages{0: first, 1: other}.decode()
		if err != nil {
			return
		}
		w.takeOver(never, d, 0)
		fetchAll(w, d, 1, never)
		if again, err := w.encode().decode(); err != nil || again.start() != w.start() || again.end != w.end {
			t.Errorf("%+v came back as %+v: %v", w, again, err)
		}
	})
}
