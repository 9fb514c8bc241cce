//go:build e2e && linux

package chaos

import (
	"fmt"
	"hash/crc32"
	"log"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// A recorder builds a history from many goroutines.
type recorder struct {
	log *log.Logger // the faults and the clients' troubles, by the clock of the brokers' logs

	mu      sync.Mutex
	history History
}

func (r *recorder) now() time.Duration { return time.Since(r.history.Began) }

func (r *recorder) edit(change func(*History)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	change(&r.history)
}

// fail notes what no fault excuses.
func (r *recorder) fail(err error) {
	if err != nil {
		r.log.Print("failure: ", err)
		r.edit(func(h *History) { h.Failures = append(h.Failures, Note{r.now(), err.Error()}) })
	}
}

// identify gives a record's ID: the name in its header, and a checksum of the rest.
func identify(name, key, value []byte) string {
	return fmt.Sprintf("%s#%08x", name, crc32.Update(crc32.ChecksumIEEE(key), crc32.IEEETable, value))
}

func identifyRecord(r *kgo.Record) string {
	var name []byte
	if len(r.Headers) > 0 {
		name = r.Headers[0].Value
	}
	return identify(name, r.Key, r.Value)
}

func partitionOf(r *kgo.Record) Partition { return Partition{r.Topic, r.Partition} }

// A reader records passes that are like its model.
type reader struct {
	*recorder
	model  Pass
	passes map[Partition]*Pass // under the recorder's lock
}

func (r *recorder) newReader(model Pass) *reader { return &reader{r, model, map[Partition]*Pass{}} }

// pass returns the pass that is under way in a partition. The caller holds the lock.
func (r *reader) pass(p Partition) *Pass {
	if r.passes[p] == nil {
		r.passes[p] = new(r.model)
		r.passes[p].Partition = p
		r.history.Passes = append(r.history.Passes, r.passes[p])
	}
	return r.passes[p]
}

func (r *reader) note(records []*kgo.Record) {
	now := r.now()
	r.edit(func(*History) {
		for _, record := range records {
			pass := r.pass(partitionOf(record))
			pass.Reads = append(pass.Reads, Read{record.Offset, identifyRecord(record), record.LeaderEpoch, now})
		}
	})
}

// restart has the next reads of some partitions begin new passes.
func (r *reader) restart(partitions map[string][]int32) {
	r.edit(func(*History) {
		for topic, indexes := range partitions {
			for _, index := range indexes {
				delete(r.passes, Partition{topic, index})
			}
		}
	})
}
