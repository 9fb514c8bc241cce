package member_test

import (
	"context"
	"log/slog"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/weir-mq/weir/coord/member"
	"github.com/weir-mq/weir/coord/meta"
	"github.com/weir-mq/weir/internal/config"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// onWrite is a log's output that calls a function.
type onWrite func()

func (f onWrite) Write(p []byte) (int, error) {
	f()
	return len(p), nil
}

func TestRestoreNamesWhoIsMissingAndKeepsTheReportOfWhoGaveUp(t *testing.T) {
	embedded, err := meta.OpenEmbedded(filepath.Join(t.TempDir(), "meta.db"))
	must(t, err)
	defer func() { must(t, embedded.Close()) }()
	store := embedded.Connect()
	_, err = meta.Open(t.Context(), store, "c")
	must(t, err)
	_, err = meta.RestoreInPlace(t.Context(), store, time.Now())
	must(t, err)
	pending, err := meta.Load(t.Context(), store, nil)
	must(t, err)
	settings, err := config.ParseBroker(nil)
	must(t, err)

	// Each broker gives up as soon as it has logged anything.
	run := func(id int32, topics ...meta.Holding) (*meta.Image, error) {
		ctx, giveUp := context.WithCancel(t.Context())
		defer giveUp()
		return member.Restorer{
			Store: store, Settings: settings, Logger: slog.New(slog.NewTextHandler(onWrite(giveUp), nil)),
			Inventory: meta.Inventory{BrokerID: id, Revision: 10, Brokers: []int32{1, 2}, Topics: topics},
		}.Run(ctx, pending)
	}
	_, err = run(1, meta.Holding{ID: meta.TopicID{1}, Name: "t", Partitions: []int32{0}})
	if err == nil || !strings.Contains(err.Error(), "yet to hear from brokers [2]") {
		t.Fatalf("the first broker got %v", err)
	}
	im, err := run(2)
	must(t, err)
	if topic := im.Topic("t"); im.Restore.Pending || topic == nil || topic.Partitions[0].Replicas[0] != 1 {
		t.Errorf("the restore %+v has left the topic %+v", im.Restore, topic)
	}
}
