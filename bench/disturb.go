package bench

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"time"

	"golang.org/x/sync/errgroup"
)

// A Disturbance is what a broker does beside a load: a consumer reads a topic that is not in the
// page cache, over and over, and retention deletes all sealed segments of another.
type Disturbance struct {
	DataDir string // the broker's
	Bytes   int64  // of each of the two topics
}

// Run is Produce, or Latency if the load has a rate, during the disturbance. It also returns the
// consumer's MB/s. The broker must look for expired segments often.
func (d Disturbance) Run(ctx context.Context, load Load) (result Result, coldMBPerSecond float64, err error) {
	const segments = 16
	old := Load{
		Brokers: load.Brokers, Partitions: 1, Connections: 1, PartitionsPerRequest: 1, RecordBytes: 1000, BatchBytes: 64 << 10,
		Duration: load.Duration, MaxBytes: d.Bytes, Settings: map[string]string{"segment.bytes": fmt.Sprint(max(d.Bytes/segments, 1<<20))},
	}
	result, err = withTopic(ctx, old, func(ctx context.Context, cold *topic) (Result, error) {
		return withTopic(ctx, old, func(ctx context.Context, doomed *topic) (Result, error) {
			return withTopic(ctx, load, func(ctx context.Context, t *topic) (result Result, err error) {
				result, coldMBPerSecond, err = d.disturb(ctx, t, cold, doomed)
				return result, err
			})
		})
	})
	return result, coldMBPerSecond, err
}

func (d Disturbance) disturb(ctx context.Context, t, cold, doomed *topic) (result Result, coldMBPerSecond float64, _ error) {
	_, _, doomedErr := doomed.preload(ctx)
	_, coldEnds, coldErr := cold.preload(ctx)
	readers, readerErr := cold.consumers(ctx, 1)
	if err := errors.Join(doomedErr, coldErr, readerErr); err != nil {
		return Result{}, 0, err
	}
	if err := errors.Join(d.chill(doomed), d.chill(cold), doomed.set(ctx, "retention.bytes", "1")); err != nil {
		return Result{}, 0, err
	}

	reading, stop := context.WithCancel(ctx)
	var reader errgroup.Group
	reader.Go(func() (err error) {
		coldMBPerSecond, err = d.readCold(reading, cold, readers[0], coldEnds)
		return err
	})
	var ends map[int32]int64
	var err error
	if t.load.Rate > 0 {
		result, err = t.pace(ctx)
	} else {
		result, ends, err = t.fill(ctx)
	}
	stop()
	if err := errors.Join(err, reader.Wait()); err != nil {
		return Result{}, 0, err
	}
	if ends != nil { // a paced load has its own consumer
		err = t.readBack(ctx, ends)
	}
	return result, coldMBPerSecond, errors.Join(err, doomed.awaitRetention(ctx))
}

// chill takes a topic's records out of the page cache.
func (d Disturbance) chill(t *topic) error {
	paths, err := filepath.Glob(filepath.Join(d.DataDir, t.name+"-*", "*.log"))
	if err == nil && len(paths) == 0 {
		err = fmt.Errorf("%s has no segment of %s", d.DataDir, t.name)
	}
	for _, path := range paths {
		err = errors.Join(err, uncache(path))
	}
	return err
}

// readCold reads until ctx ends, and returns its MB/s.
func (d Disturbance) readCold(ctx context.Context, t *topic, c *consumer, ends map[int32]int64) (_ float64, err error) {
	start, records := time.Now(), int64(0)
	for c.seek(nil, ends); err == nil && (records == 0 || ctx.Err() == nil); {
		if err = c.fetch(func(int32, int64) { records += t.payload.count() }); err == nil && c.done() {
			c.seek(nil, ends)
			err = d.chill(t)
		}
	}
	return t.resultOf(Result{Seconds: time.Since(start).Seconds()}, records).MBPerSecond, err
}

func (t *topic) awaitRetention(ctx context.Context) error {
	return await(ctx, "retention", func(ctx context.Context) error {
		starts, err := t.offsets(ctx, t.admin.ListStartOffsets)
		if err == nil && total(starts) == 0 {
			return errors.New("no segment has been deleted")
		}
		return err
	})
}
