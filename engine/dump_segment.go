package engine

import (
	"math"

	"github.com/weir-mq/weir/engine/disk"
	"github.com/weir-mq/weir/wire/record"
)

func (d *dumper) segment(path string) error {
	file, err := d.fs.Open(path)
	if err != nil {
		return err
	}
	defer disk.Drop(file)
	scan := scanner{file: file, path: path}
	if scan.limit, err = file.Size(); err != nil {
		return err
	}
	var end int64
	for batch := range scan.batches() {
		if d.err != nil || !scan.follows(batch, end) || !scan.sound(d.batch(scan.position, batch)) {
			return scan.err
		}
		end = batch.LastOffset() + 1
	}
	// A running broker may have been in the middle of the last batch.
	if size, err := file.Size(); err == nil && size != scan.limit && scan.cutShort() {
		return nil
	}
	return scan.err
}

func (d *dumper) journaledBatches(position int64, data []byte) error {
	for len(data) > 0 {
		batch, rest, err := record.Split(data)
		if err == nil {
			err = d.batch(position, batch)
		}
		if err != nil {
			return err
		}
		position, data = position+int64(len(batch)), rest
	}
	return nil
}

func (d *dumper) batch(position int64, b record.Batch) error {
	d.print("batch", "position", position, "bytes", b.Size(), "base_offset", b.BaseOffset(), "last_offset", b.LastOffset(),
		"count", b.Count(), "codec", b.Codec().String(), "max_timestamp", b.MaxTimestamp(), "log_append_time", b.IsLogAppendTime(),
		"leader_epoch", b.LeaderEpoch(), "producer_id", b.ProducerID(), "producer_epoch", b.ProducerEpoch(),
		"base_sequence", b.BaseSequence(), "transactional", b.IsTransactional(), "control", b.IsControl())
	if horizonMs, ok := b.DeleteHorizon(); ok {
		d.print("horizon", "delete_horizon_ms", horizonMs)
	}
	if !d.Records {
		return nil
	}
	for r, err := range b.Records() {
		if err != nil {
			return err
		}
		d.print("record", "offset", r.Offset, "timestamp", r.Timestamp, "key", nullable(r.Key), "value", nullable(r.Value))
		for _, h := range r.Headers {
			d.print("header", "key", h.Key, "value", nullable(h.Value))
		}
	}
	return nil
}

// nullable makes null print differently from empty.
func nullable(bytes []byte) any {
	if bytes == nil {
		return nil
	}
	return bytes
}

func (d *dumper) index(path string, kind int, base int64) error {
	entries, err := disk.ReadFile(d.fs, path)
	if err != nil {
		return err
	}
	width, last := indexFormats[kind].entryBytes, int64(math.MinInt64)
	for at := 0; at < len(entries); at += width {
		if len(entries)-at < width {
			return damage(path, int64(at), "the file ends inside an entry")
		}
		e := indexEntry(entries[at:])
		key := e.relativeOffset()
		switch kind {
		case timeIndex:
			key = e.timestamp()
		case abortIndex:
			key = e.abort().marker
		}
		if key <= last {
			return damage(path, int64(at), "the entry does not follow the one before")
		}
		switch last = key; kind {
		case abortIndex:
			a := e.abort()
			d.print("entry", "producer_id", a.ProducerID, "first_offset", a.FirstOffset, "last_offset", key, "last_stable_offset", a.stable)
		case timeIndex:
			d.print("entry", "timestamp", key, "offset", base+e.timeRelativeOffset())
		default:
			d.print("entry", "offset", base+key, "position", e.position())
		}
	}
	return nil
}
