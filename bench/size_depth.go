package bench

import (
	"context"
	"encoding/binary"
	"errors"
	"io/fs"
	"math/rand/v2"
	"path/filepath"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir-mq/weir/wire/record"
)

const (
	// DeepBurstBytes is the values of the batches that a Deep has in flight at once.
	DeepBurstBytes   = inFlight * deepBatchRecords * deepRecordBytes
	deepBatchRecords = 64
	deepRecordBytes  = 4 << 10
)

// A Deep is one long partition, in which each record has a value and a timestamp of its own. Each
// of its methods connects afresh, so the broker may be restarted in between.
type Deep struct {
	Addr, Topic string

	end int64
}

var deepFilling = prose(deepRecordBytes - 8)

func deepValue(buffer []byte, offset int64) []byte {
	return append(binary.BigEndian.AppendUint64(buffer[:0], uint64(offset)), deepFilling...)
}

func (d *Deep) places() []place { return []place{{d.Topic, 0}} }

// Create makes the topic, and returns once it is served.
func (d *Deep) Create(ctx context.Context) error {
	if err := withConn(ctx, d.Addr, func(c *conn) error { return createTopics(c, []string{d.Topic}, 1) }); err != nil {
		return err
	}
	return d.AwaitServing(ctx)
}

// AwaitServing returns once the partition gives the end offset that it should have.
func (d *Deep) AwaitServing(ctx context.Context) error {
	return await(ctx, "the partition", func(ctx context.Context) error {
		return withConn(ctx, d.Addr, func(c *conn) error { return d.find(c, latestTimestamp, d.end) })
	})
}

func (d *Deep) find(c *conn, timestamp, want int64) error {
	resp, err := call[*kmsg.ListOffsetsResponse](c, listOffsetsRequest(d.places(), timestamp))
	if err != nil || len(resp.Topics) != 1 || len(resp.Topics[0].Partitions) != 1 {
		return answeredOnce(0, err)
	}
	p := resp.Topics[0].Partitions[0]
	return d.places()[0].at(p.ErrorCode, p.Offset, want)
}

func answeredOnce(answered int, err error) error {
	if err == nil && answered != 1 {
		return errors.New("the answer is not for the one partition that was asked about")
	}
	return err
}

// repeat runs an operation so many times, one after the other.
func (d *Deep) repeat(ctx context.Context, times int, operation func(*conn) error) error {
	return withConn(ctx, d.Addr, func(c *conn) (err error) {
		for i := 0; i < times && err == nil; i++ {
			err = operation(c)
		}
		return err
	})
}

// Append adds so many bursts of batches, each once the one before is acknowledged.
func (d *Deep) Append(ctx context.Context, bursts int) error {
	records := make([]record.Record, deepBatchRecords)
	nextBatch := func(place) record.Batch {
		for i := range records {
			records[i] = record.Record{Timestamp: startMs + d.end, Value: deepValue(records[i].Value, d.end)}
			d.end++
		}
		return record.Build(record.BuildOptions{}, records...)
	}
	var buffer []byte
	return d.repeat(ctx, bursts, func(c *conn) (err error) {
		offset := d.end
		for i := 0; i < inFlight && err == nil; i++ {
			buffer = formatter.AppendRequest(buffer[:0], produceToEach(d.places(), nextBatch), 0)
			c.queue(buffer)
			err = c.flush()
		}
		for ; offset < d.end && err == nil; offset += deepBatchRecords {
			err = answeredOnce(awaitProduced(c, offset))
		}
		return err
	})
}

// SeekOffsets fetches the batches that hold random offsets, and checks those records.
func (d *Deep) SeekOffsets(ctx context.Context, seeks int) error {
	return d.repeat(ctx, seeks, func(c *conn) error {
		offset := rand.Int64N(d.end)
		return answeredOnce(fetchFrom(c, d.places(), offset, 1, func(_ place, data []byte) error {
			batch, _, err := record.Split(data)
			if err != nil {
				return err
			}
			return checkRecord(batch, offset, deepValue(nil, offset))
		}))
	})
}

// SeekTimes looks up the timestamps of random records, and checks the offsets.
func (d *Deep) SeekTimes(ctx context.Context, seeks int) error {
	return d.repeat(ctx, seeks, func(c *conn) error {
		offset := rand.Int64N(d.end)
		return d.find(c, startMs+offset, offset)
	})
}

// UncacheFolder takes all the files under a folder out of the page cache, but for the pages that
// are mapped.
func UncacheFolder(dir string) error {
	return filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			err = uncache(path)
		}
		if errors.Is(err, fs.ErrNotExist) && path != dir { // its broker has renamed it meanwhile
			return nil
		}
		return err
	})
}
