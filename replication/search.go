package replication

import (
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weir-mq/weir/engine"
	"github.com/weir-mq/weir/wire/record"
)

// Searchable returns the offsets that a search may cover: from the log's start to its last stable offset.
func (p *Partition) Searchable() (start, end int64, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if err := p.checkLeader(engine.NoEpoch); err != nil {
		return 0, 0, err
	}
	if !p.leader.Established() { // an earlier leader may have committed more
		return 0, 0, kerr.OffsetNotAvailable
	}
	offsets, err := p.log.Offsets()
	return offsets.Start, p.log.LastStable(), p.storageRefusal(err)
}

// Search is the log's, for offsets that are Searchable. It waits for the disk.
func (p *Partition) Search(turn *engine.SearchTurn, q engine.Search, visit func(record.Batch) bool) (next int64, err error) {
	next, err = p.log.Search(turn, q, visit)
	return next, p.readRefusal(err)
}
