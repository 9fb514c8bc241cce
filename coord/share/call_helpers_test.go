package share

import (
	"context"
	"crypto/rand"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/weir-mq/weir/coord/machine/machinetest"
	"github.com/weir-mq/weir/coord/meta"
	"github.com/weir-mq/weir/engine"
	"github.com/weir-mq/weir/internal/config"
	"github.com/weir-mq/weir/replication"
	"github.com/weir-mq/weir/wire/record"
)

// A stage is a rig whose broker also leads orders. Its calls take a turn only when the test gives
// them one, so it can set up orders of events that a broker leaves to chance.
type stage struct {
	*rig
	orders *machinetest.Topic
	// messages is read-locked by each message to the store, so a test can hold them up.
	messages sync.RWMutex
	// beforeRead comes before each read of orders.
	beforeRead func()
}

func newStage(t *testing.T, groupSettings config.Values) *stage {
	topic := machinetest.NewTopic(t) // first, so that it is closed last
	st := &stage{rig: newRig(t, nil), orders: topic, beforeRead: func() {}}
	st.cluster = st
	st.publish(func(d *meta.Draft) { d.PutGroupSettings(groupID, groupSettings) })
	return st
}

func (st *stage) Ask(ctx context.Context, broker int32, message []byte) ([]byte, error) {
	st.messages.RLock()
	defer st.messages.RUnlock()
	return st.rig.Ask(ctx, broker, message)
}

func (st *stage) FilesScarce() bool {
	st.beforeRead()
	return false
}

func (st *stage) append(batch record.Batch) {
	st.Helper()
	partition := st.orders.Replicas()[0]
	entry := engine.Entry{Batch: batch}
	if batch.IsTransactional() {
		entry.Guard, _, _ = partition.Guard(batch.ProducerID(), 0) // the write meets the same error
	}
	commit, err := partition.Write(entry, engine.NoEpoch)
	if err == nil {
		err = partition.Wait(st.Context(), commit)
	}
	if err != nil {
		st.Fatal(err)
	}
}

// produce adds batches of one record each.
func (st *stage) produce(batches, bytes int) {
	st.Helper()
	for range batches {
		st.append(record.Build(record.BuildOptions{}, record.Record{Value: make([]byte, bytes)}))
	}
}

// A player is a member's connection.
type player struct {
	*stage
	member    string
	partition Partition
	epoch     int32
	client    Client
	woken     chan struct{}
	call      *Call
	// now stands still, so no call ends for want of time.
	now time.Time
}

func (st *stage) newPlayer() *player {
	p := &player{stage: st, member: rand.Text(), partition: orders, woken: make(chan struct{}, 1), now: time.Now()}
	p.client.Find = func(Partition) (*replication.Partition, error) { return st.orders.Replicas()[0], nil }
	p.client.Wake = func() {
		select {
		case p.woken <- struct{}{}:
		default:
		}
	}
	return p
}

// fetchOf is a request that takes up to a number of records, and waits for them.
func (p *player) fetchOf(records int64, wait time.Duration, acks ...Acknowledgement) Request {
	return Request{Fetch: true, Partitions: map[Partition][]Acknowledgement{p.partition: acks}, Deadline: p.now.Add(wait), MaxBytes: 1 << 20, MaxRecords: records}
}

func (p *player) begin(req Request) *player {
	req.Group, req.Member, req.Epoch = groupID, p.member, p.epoch
	p.call, p.epoch = p.NewCall(&p.client, req, p.now), p.epoch+1
	return p
}

func (p *player) turn() *Reply {
	p.Helper()
	reply, _, err := p.call.Continue(Turn{Now: p.now, MayBlock: true})
	if err != nil {
		p.Fatal(err)
	}
	return reply
}

func (p *player) awaitWakeUp() {
	p.Helper()
	select {
	case <-p.woken:
	case <-time.After(time.Minute):
		p.Fatal("the call is not woken")
	}
}

// wantReply gives the call turns until it is answered. "0-2#1" is a first delivery of offsets 0 to 2.
func (p *player) wantReply(want string) {
	p.Helper()
	reply := p.turn()
	for ; reply == nil; reply = p.turn() {
		p.awaitWakeUp()
	}
	var words []string
	note := func(err error) {
		if err != nil {
			words = append(words, err.Error())
		}
	}
	note(reply.Err)
	for _, r := range reply.Partitions {
		note(r.Err)
		note(r.AcknowledgeErr)
		for _, a := range r.Acquired {
			words = append(words, fmt.Sprintf("%d-%d#%d", a.First, a.Last, a.Deliveries))
		}
		for _, piece := range r.Records {
			piece.Range.Release()
		}
	}
	if got := strings.Join(words, " "); got != want {
		p.Fatalf("got %q, want %q", got, want)
	}
}

// wantNow fetches what there is.
func (p *player) wantNow(want string, acks ...Acknowledgement) {
	p.Helper()
	p.begin(p.fetchOf(100, 0, acks...)).wantReply(want)
}

// standInLine leaves a fetch waiting, with no wake-up outstanding.
func (p *player) standInLine(records int64) {
	p.Helper()
	select {
	case <-p.woken:
	default:
	}
	if reply := p.begin(p.fetchOf(records, time.Hour)).turn(); reply != nil {
		p.Fatalf("the fetch did not wait: %+v", reply)
	}
}

func verdictOn(offset int64, v verdict) Acknowledgement {
	return Acknowledgement{First: offset, Last: offset, Types: []int8{int8(v)}}
}
