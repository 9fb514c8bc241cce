package replication

import (
	"context"
	"log/slog"
	"slices"
	"testing"
	"time"

	"github.com/weir-mq/weir/engine"
	"github.com/weir-mq/weir/internal/config"
	"github.com/weir-mq/weir/internal/filerange"
	"github.com/weir-mq/weir/internal/peer"
	"github.com/weir-mq/weir/replication/rules"
	"github.com/weir-mq/weir/wire/record"
)

const leaderID, followerID = 1, 2

// A pair is a leader and a follower, whose stream the test carries by hand.
type pair struct {
	t       *testing.T
	leaders []*Partition
	feed    *Feed
	fetcher *fetcher
	wakes   int // of the feed
	entries []engine.Entry
	reply   []byte
}

type deafController struct{}

func (deafController) Tell(context.Context, []rules.Note) error { return nil }

func newPair(t *testing.T, partitions int) *pair {
	p := &pair{t: t, entries: []engine.Entry{{Batch: record.Build(record.BuildOptions{}, record.Record{Value: []byte("value")})}}}
	leader, follower := p.newManager(leaderID), p.newManager(followerID)
	p.fetcher = newFetcher(follower, leaderID)
	follower.fetchers[leaderID] = p.fetcher // in place of one that would dial

	both := []int32{leaderID, followerID}
	topic := Topic{
		ID: engine.TopicID{1}, Name: "t", Settings: leader.settings.Topic(nil, config.Values{"fsync": "never"}),
		Partitions: slices.Repeat([]rules.State{{Replicas: both, ISR: both, Leader: leaderID}}, partitions),
	}
	for _, m := range []*Manager{leader, follower} {
		p.must(m.Apply(Update{Topics: []Topic{topic}}))
	}
	p.leaders, p.feed = leader.Replicas(topic.ID), leader.NewFeed(func() { p.wakes++ })
	return p
}

func (p *pair) newManager(id int32) *Manager {
	log := slog.New(slog.NewTextHandler(p.t.Output(), nil))
	settings, err := config.ParseBroker(nil)
	p.must(err)
	settings.ID, settings.Storage.MaxOpenFiles = id, 100
	store, err := engine.Open(engine.Options{Dir: p.t.TempDir(), Settings: settings.Storage, Logger: log})
	p.must(err)
	m := NewManager(store, settings, deafController{}, log)
	p.t.Cleanup(func() {
		m.Close()
		p.must(store.Close())
	})
	return m
}

func (p *pair) must(err error) {
	if err != nil {
		p.t.Helper()
		p.t.Fatal(err)
	}
}

func (p *pair) Buffer() []byte  { return p.reply }
func (p *pair) Commit(b []byte) { p.reply = b }

func (p *pair) SendFile(r filerange.Range) {
	var err error
	p.reply, err = r.AppendTo(p.reply)
	p.must(err)
}

// produce appends a record to each partition.
func (p *pair) produce() {
	for _, leader := range p.leaders {
		_, err := leader.Append(p.entries, true, time.Now(), true)
		p.must(err)
	}
}

// ask delivers the follower's reports and its request for records.
func (p *pair) ask() {
	request, _ := p.fetcher.nextRequest(rules.Peer{ID: followerID}, true)
	p.must(p.feed.Receive(0, request, time.Now()))
}

// answer delivers the leader's reply, if it has one.
func (p *pair) answer() {
	p.reply = p.reply[:0]
	_, err := p.feed.Serve(p, true, time.Now())
	p.must(err)
	if len(p.reply) > 0 {
		p.must(p.fetcher.apply(p.reply[peer.ReplyHeaderBytes:]))
	}
}

func (p *pair) wantCommitted(records int64) {
	p.t.Helper()
	for i, leader := range p.leaders {
		if got := leader.log.Committed(); got != records {
			p.t.Errorf("partition %d has committed %d records, want %d", i, got, records)
		}
	}
}
