package replication

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/weir-mq/weir/engine"
	"github.com/weir-mq/weir/replication/rules"
	"github.com/weir-mq/weir/wire/record"
)

func segmentOf(p *Partition, base int64) string {
	return filepath.Join(p.manager.store.Dir(), p.Name().String(), fmt.Sprintf("%020d.log", base))
}

// A reply is offered to the follower's check with each bit flipped in turn, for every way to cut it short.
func TestNoFlippedBitPassesAFollowersCheck(t *testing.T) {
	p := newPair(t, 2)
	log := p.leaders[0].log
	p.must(log.Restart(100))
	p.must(log.Prepare())
	batch := record.Build(record.BuildOptions{}, record.Record{}, record.Record{}, record.Record{})
	for i := range int32(6) {
		_, err := log.Append([]engine.Entry{{Batch: bytes.Clone(batch)}}, 5+i/3, 0)
		p.must(err)
	}
	file, err := os.OpenFile(segmentOf(p.leaders[0], 100), os.O_RDWR, 0)
	p.must(err)
	defer func() { p.must(file.Close()) }()
	whole, err := os.ReadFile(file.Name())
	p.must(err)

	role := &following{Follower: rules.Follower{LeaderEpoch: 1000}}
	offer := func(first int, maxBytes int64, empty bool) (records []byte, err error) {
		marks := rules.Marks{End: int64(100 + 3*first)}
		if empty {
			marks.Start = marks.End
		}
		slice, err := log.Read(engine.Query{Offset: marks.End, Limit: 999, MaxBytes: maxBytes, AtLeastOne: true, MayBlock: true, ForCopy: true, Wary: empty})
		if err == nil {
			records, err = slice.AppendTo(nil)
		}
		if err == nil {
			_, err = checkCopies(role, rules.Order{Epoch: slice.Epoch, Offset: slice.End}, marks, records, nil)
		}
		return records, err
	}
	for first := range 6 {
		if got, err := offer(first, 1, false); err != nil || len(got) != len(batch) {
			t.Fatalf("a sound log gives %d bytes from batch %d: %v", len(got), first, err)
		}
	}
	// The leader's own check would hide damage from the follower, so it is held up at its first find.
	held, release := make(chan struct{}), make(chan struct{})
	defer close(release)
	other := p.leaders[1]
	_, err = other.Append(p.entries, false, time.Now(), true)
	p.must(err)
	other.log.Configure(other.Settings(), func() { close(held); <-release })
	p.must(os.Truncate(segmentOf(other, 0), 1))
	other.log.Suspect(0)
	<-held

	for at := range whole {
		for bit := range 8 {
			if at%len(batch) >= 16 && bit != at%8 {
				continue
			}
			_, err := file.WriteAt([]byte{whole[at] ^ 1<<bit}, int64(at))
			p.must(err)
			for first := range 6 {
				for variant := range 6 {
					got, err := offer(first, int64(variant/2*len(batch)*3/2), variant%2 == 1)
					if err == nil && (len(got) == 0 || !bytes.HasPrefix(whole[first*len(batch):], got)) {
						t.Fatalf("with bit %d of byte %d flipped, a copy from batch %d takes %x", bit, at, first, got)
					}
				}
			}
			_, err = file.WriteAt(whole[at:at+1], int64(at))
			p.must(err)
		}
	}
}

func TestFollowerHasItsLeaderCheckItself(t *testing.T) {
	p := newPair(t, 1)
	p.ask()
	p.answer()
	p.produce()
	p.produce()
	leader, follower := p.leaders[0], p.fetcher.manager.replica(p.leaders[0].id)
	path := segmentOf(leader, 0)
	data, err := os.ReadFile(path)
	p.must(err)
	data[len(data)-2] ^= 1
	p.must(os.WriteFile(path, data, 0o600))
	found := make(chan struct{})
	leader.log.Configure(leader.Settings(), func() { close(found) })

	p.ask()
	p.answer()
	p.ask()
	select {
	case <-found:
	case <-time.After(time.Minute):
	}
	if marks, _ := follower.marks(); marks.End != 0 || !leader.log.Flawed() {
		t.Errorf("the follower has %d records, and the leader knows of its damage: %v", marks.End, leader.log.Flawed())
	}
}
