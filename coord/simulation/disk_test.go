package simulation

import "github.com/weir-mq/weir/replication/rules"

// A record is a batch of one. No two that producers write have the same id.
type record struct{ epoch, id int32 }

// forgotten stands in for a record of which a log no longer knows even the epoch.
var forgotten = record{epoch: rules.NoEpoch}

// A disk is one replica's log, with what the engine keeps beside it.
type disk struct {
	records       []record // by offset
	start, synced int64
	recorded      int32
	// vouched is the highest epoch that the log showed before a power cut which left some of it. Only the checks know it.
	vouched int32
	// saved is the high watermark that a restart finds.
	committed, saved int64
	relaxed, damaged bool
	flawed           bool // the scrub has found damage, and the log is still in use
	syncsEpochs      bool
}

func (w *world) newDisk() *disk {
	return &disk{recorded: rules.NoEpoch, vouched: rules.NoEpoch, relaxed: w.relaxed, syncsEpochs: w.sabotage != noSyncOfEpochs}
}

func (d *disk) end() int64 { return int64(len(d.records)) }

func (d *disk) marks() rules.Marks {
	m := rules.Marks{Start: d.start, Durable: d.synced, End: d.end(), LastEpoch: rules.NoEpoch, RecordedEpoch: d.recorded}
	for d.relaxed && m.Durable < m.End && !d.awaitsSync(m.Durable) {
		m.Durable++
	}
	if m.End > 0 {
		m.LastEpoch = d.records[m.End-1].epoch
	}
	return m
}

// durablePosition is the rank that the log has without the records that are not durable.
func (d *disk) durablePosition() rules.Position {
	left := *d
	left.records = d.records[:d.marks().Durable]
	return left.marks().Position()
}

// awaitsSync says whether a record is durable only once synced, even under a relaxed policy.
func (d *disk) awaitsSync(offset int64) bool {
	return d.syncsEpochs && offset > 0 && d.records[offset].epoch > d.records[offset-1].epoch
}

func (d *disk) EpochEnd(epoch int32) (found int32, end int64) {
	for end = d.end(); end > 0; end-- {
		if found = d.records[end-1].epoch; found <= epoch {
			return found, end
		}
	}
	return rules.NoEpoch, 0
}

// holds says whether the log has the record at offset, or is past it by retention.
func (d *disk) holds(offset int64, r record) bool {
	return offset < d.start || offset < d.end() && d.records[offset] == r
}

func (d *disk) sync() { d.synced = d.end() }

func (d *disk) recordEpoch(epoch int32) {
	d.sync()
	d.recorded = max(d.recorded, epoch)
}

// cut drops the records from end on, and syncs the rest.
func (d *disk) cut(end int64) {
	d.records = d.records[:end]
	d.committed, d.saved = min(d.committed, end), min(d.saved, end)
	d.sync()
}

func (d *disk) truncate(offset int64) {
	d.recordEpoch(d.marks().LastEpoch)
	d.cut(offset)
}

func (d *disk) restart(offset int64) {
	d.truncate(0)
	for range offset {
		d.records = append(d.records, forgotten)
	}
	d.start, d.synced, d.committed, d.saved = offset, offset, offset, offset
}

// trim raises the start. As in the engine, the epoch of the record before it stays known.
func (d *disk) trim(start int64) {
	d.start, d.synced = start, max(d.synced, start)
	for i := int64(0); d.records[i].epoch < d.records[start-1].epoch; i++ {
		d.records[i] = forgotten
	}
}
