package share

import (
	"os"
	"testing"
	"time"

	"github.com/weir-mq/weir/coord/machine/machinetest"
	"github.com/weir-mq/weir/internal/config"
	"github.com/weir-mq/weir/internal/filerange"
	"github.com/weir-mq/weir/wire/record"
)

func TestLongPollGoesOnPastALongAbortedTransaction(t *testing.T) {
	st := newStage(t, config.Values{"share.isolation.level": "read_committed"})
	p := st.newPlayer()
	p.wantNow("")
	p.standInLine(1)
	p.now = p.now.Add(2 * storePatience)
	for sequence := range int32(99) {
		st.append(record.Build(record.BuildOptions{Transactional: true, Producer: &record.Producer{ID: 1, Sequence: sequence}}, record.Record{}))
	}
	st.append(record.Marker{ProducerID: 1}.Batch(0))
	st.produce(1, 1)
	p.awaitWakeUp()
	if reply := p.turn(); reply != nil {
		t.Fatalf("one turn has read it all: %+v", reply)
	}
	p.awaitWakeUp()
	p.wantReply("100-100#1")
}

func TestMemberThatIsCalledAndLeavesPassesTheNewsOn(t *testing.T) {
	for name, leave := range map[string]func(*player){
		"it opens its session again without the partition": func(p *player) {
			p.epoch = openingEpoch
			p.begin(Request{Fetch: true}).wantReply("")
		},
		"it hangs up while the claim is checked for a newcomer": func(p *player) {
			p.messages.Lock()
			defer p.messages.Unlock()
			p.newPlayer().standInLine(1) // which takes no further turn
			if reply := p.turn(); reply != nil {
				p.Fatalf("the fetch did not wait: %+v", reply)
			}
			p.call.abandon()
		},
	} {
		t.Run(name, func(t *testing.T) {
			st := newStage(t, nil)
			first, second := st.newPlayer(), st.newPlayer()
			first.wantNow("")
			second.wantNow("")
			first.standInLine(1)
			second.standInLine(1)
			st.produce(1, 1)
			first.awaitWakeUp()
			leave(first)
			second.awaitWakeUp()
			second.wantReply("0-0#1")
		})
	}
}

func TestFetchThatLosesItsQueueBetweenTwoReadsKeepsNoFile(t *testing.T) {
	openFiles := func() int {
		files, err := os.ReadDir("/dev/fd")
		if err != nil {
			t.Fatal(err)
		}
		return len(files)
	}
	before := openFiles()
	t.Cleanup(func() { // once the logs are closed
		if left := openFiles() - before; left > 0 {
			t.Errorf("%d files are still open", left)
		}
	})
	st := newStage(t, config.Values{"share.auto.offset.reset": "earliest"})
	st.produce(3, 2*filerange.CopyBytes)
	p, reads := st.newPlayer(), 0
	p.wantNow("0-2#1")
	st.beforeRead = func() {
		if reads++; reads == 2 {
			st.dropQueues(func(*queue) bool { return true })
		}
	}
	for p.begin(p.fetchOf(100, 0, verdictOn(0, release), verdictOn(2, release))); p.turn() == nil; {
		p.awaitWakeUp()
	}
	if r := p.call.results[orders]; reads != 2 || len(r.Records)+len(r.Acquired) > 0 {
		t.Errorf("%d reads gave %+v", reads, r)
	}
}

func TestGroupThatHasYetToReadFollowsATruncation(t *testing.T) {
	shorter := machinetest.NewTopic(t)
	st := newStage(t, nil)
	st.produce(5, 1)
	p := st.newPlayer()
	p.wantNow("") // it starts at offset 5
	st.orders.Lead(false)
	st.Follow(st.im, st.topic.Replicas())

	st.orders = shorter
	st.produce(2, 1)
	shorter.Lead(true)
	st.produce(4, 1)
	p.begin(p.fetchOf(100, time.Hour)).wantReply("2-5#1")
}
