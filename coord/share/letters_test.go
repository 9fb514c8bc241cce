package share

import (
	"context"
	"testing"

	"github.com/weir-mq/weir/coord/meta"
	"github.com/weir-mq/weir/internal/config"
	"github.com/weir-mq/weir/wire/record"
)

// A postbox is a stage that takes dead letters, and tells for which partition each batch is.
type postbox struct {
	*stage
	addresses chan Partition
}

func (b postbox) Append(_ context.Context, to Partition, _ record.Batch) error {
	b.addresses <- to
	return nil
}

func TestLetterGoesToItsPartitionsNumberModuloThoseOfItsTopic(t *testing.T) {
	st := newStage(t, config.Values{"share.auto.offset.reset": "earliest", "errors.deadletterqueue.topic.name": "dlq.orders"})
	box, dlq := postbox{st, make(chan Partition, 1)}, meta.TopicID{8}
	st.cluster = box
	st.publish(func(d *meta.Draft) {
		d.PutTopic(&meta.Topic{ID: orders.Topic, Name: "orders", Partitions: make([]meta.Partition, 5)})
		d.PutTopic(&meta.Topic{ID: dlq, Name: "dlq.orders", Partitions: make([]meta.Partition, 3)})
	})
	st.produce(1, 1) // which every partition has, since one log stands for them all
	for index, want := range []int32{0, 1, 2, 0, 1} {
		p := st.newPlayer()
		p.partition.Index = int32(index)
		p.wantNow("0-0#1")
		p.wantNow("", verdictOn(0, reject))
		if got := <-box.addresses; got != (Partition{dlq, want}) {
			t.Errorf("the letter from partition %d went to %v, want partition %d of %v", index, got, want, dlq)
		}
	}
}

func TestLetterThatCannotBeWrittenEndsWithItsGroup(t *testing.T) {
	st := newStage(t, config.Values{"share.auto.offset.reset": "earliest", "errors.deadletterqueue.topic.name": "dlq.absent"})
	st.produce(1, 1)
	p := st.newPlayer()
	p.wantNow("0-0#1")
	p.epoch = closingEpoch
	p.wantNow("", verdictOn(0, reject))
	if _, err := st.send(&message{Delete: true}); err != nil {
		t.Fatal(err)
	}
	st.await("the leader to forget the group", func() bool {
		st.mu.Lock()
		defer st.mu.Unlock()
		return len(st.groups) == 0
	})
}
