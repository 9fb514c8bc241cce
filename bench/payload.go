package bench

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"sort"
	"time"

	"github.com/weir-mq/weir/wire/record"
)

// brokerOwnedBytes is the start of a batch, up to its leader epoch, which a broker overwrites.
const brokerOwnedBytes = record.PrefixSize + 4

// payload is the one batch that a run sends over and over.
type payload struct {
	batch   record.Batch
	records []record.Record
}

func newPayload(l *Load) *payload {
	records := make([]record.Record, max(1, l.BatchBytes/l.RecordBytes))
	values := prose(len(records) * l.RecordBytes)
	now := time.Now().UnixMilli()
	for i := range records {
		records[i] = record.Record{Timestamp: now, Value: values[i*l.RecordBytes:][:l.RecordBytes]}
	}
	fitting := sort.Search(len(records), func(last int) bool {
		return len(record.Build(record.BuildOptions{}, records[:last+1]...)) > l.BatchBytes
	})
	records = records[:max(1, fitting)]
	return &payload{batch: record.Build(record.BuildOptions{Codec: l.Codec}, records...), records: records}
}

// prose returns n bytes of made-up words, the same on every run, which compress as text does.
func prose(n int) []byte {
	random := rand.New(rand.NewPCG(1, 2))
	words := make([][]byte, 1000)
	for i := range words {
		for range 2 + random.IntN(8) {
			words[i] = append(words[i], byte('a'+random.IntN(26)))
		}
	}
	frequency := rand.NewZipf(random, 1.1, 2, uint64(len(words)-1))
	var text []byte
	for len(text) < n {
		text = append(append(text, words[frequency.Uint64()]...), ' ')
	}
	return text[:n]
}

// count is the number of records in the batch.
func (p *payload) count() int64 { return int64(len(p.records)) }

// value is that of a topic's nth record, in a load that goes through the payload's in turn.
func (p *payload) value(n int64) []byte { return p.records[n%p.count()].Value }

// check fails unless got holds the payload's records, starting at offset.
func (p *payload) check(got record.Batch, offset int64) error {
	if got.BaseOffset() != offset {
		return fmt.Errorf("got offset %d in place of %d", got.BaseOffset(), offset)
	}
	if bytes.Equal(got[brokerOwnedBytes:], p.batch[brokerOwnedBytes:]) {
		return nil
	}
	// A topic's settings may have had the batch stamped or compressed anew.
	if err := got.CheckCRC(); err != nil {
		return fmt.Errorf("batch at offset %d: %w", offset, err)
	}
	var n int64
	for r, err := range got.Records() {
		if err != nil {
			return fmt.Errorf("batch at offset %d: %w", offset, err)
		}
		if n == p.count() || r.Offset != offset+n || !bytes.Equal(r.Value, p.records[n].Value) {
			return fmt.Errorf("the record at offset %d is not the one sent", offset+n)
		}
		n++
	}
	if n != p.count() {
		return fmt.Errorf("batch at offset %d has %d records of the %d sent", offset, n, p.count())
	}
	return nil
}
