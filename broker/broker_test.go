package broker_test

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir-mq/weir/broker"
)

func TestRestartKeepsRecordsAndTheirStart(t *testing.T) {
	dir := "log.dirs=" + t.TempDir()
	b := start(t, dir)
	tp := newTopic(dial(t, b), 2, "fsync=never")
	tp.store(batchOf("a"), batchOf("b"))
	tp.store(batchOf("c"))
	tp.deleteBefore(2, 1)
	tp.park(tp.fetchOf(2))
	must(t, b.Close()) // does not wait for the long poll
	tp.wantClosed()

	tp = tp.on(start(t, dir))
	tp.wantFetched(tp.fetchOf(1, 0), "0:[c] 1:[b]")
	tp.wantFetched(tp.fetchOf(0), "0:OFFSET_OUT_OF_RANGE")
}

func TestDeletedTopicLeavesNothingToItsName(t *testing.T) {
	dir := t.TempDir()
	b := start(t, "log.dirs="+dir)
	tp := newTopic(dial(t, b), 2)
	tp.store(batchOf("old"), batchOf("old"))
	folder := filepath.Join(dir, tp.name+"-1")
	_, err := os.Stat(folder)
	must(t, err)
	tp.delete()
	if _, err := os.Stat(folder); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("got %v, want %s gone", err, folder)
	}

	tp.id = createTopic(tp.client, tp.name, 2)
	tp.store(batchOf("new"))
	tp.wantFetched(tp.fetchOf(0, 0), "0:[new] 1:[]")
	must(t, b.Close())
	tp.on(start(t, "log.dirs="+dir)).wantFetched(tp.fetchOf(0, 0), "0:[new] 1:[]")
}

func TestStartNamesTheCauseAndTheCure(t *testing.T) {
	used, fresh := t.TempDir(), filepath.Join(t.TempDir(), "data")
	b := start(t, "log.dirs="+used)
	for cure, cfg := range map[string]broker.Config{
		"--listen":   {DataDir: fresh, Listen: b.Addr()},
		"--http":     {DataDir: fresh, Listen: "127.0.0.1:0", Settings: map[string]string{"http.listener": b.Addr()}},
		"--data-dir": {DataDir: used, Listen: "127.0.0.1:0"},
	} {
		second, err := broker.Start(cfg)
		if err == nil {
			t.Errorf("%s: a second broker started", cure)
			must(t, second.Close())
		} else if text := err.Error(); !strings.Contains(text, "in use") || !strings.Contains(text, cure) || strings.Contains(text, "\n") {
			t.Errorf("got %q, want one line with the cause and %s", text, cure)
		}
	}
	if _, err := os.Stat(fresh); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("got %v, want no data folder from a broker without its ports", err)
	}
	newTopic(dial(t, b), 1).store(batchOf("the first still serves"))
}

func TestFailureOfTheMetadataStoreFailsTheBroker(t *testing.T) {
	dir := t.TempDir()
	b, err := broker.Start(broker.Config{DataDir: dir, Listen: "127.0.0.1:0"})
	must(t, err)
	defer func() { _ = b.Close() }() // it reports the failure again
	tp := newTopic(dial(t, b), 1)
	must(t, os.Remove(filepath.Join(dir, "metadata.db")))
	tp.send(&kmsg.CreateTopicsRequest{Topics: []topicToCreate{shapedTopic("u", 1, 1)}})
	awaitFailure(t, b, "the metadata store has failed")
	tp = tp.on(b)
	wantProduced(t, "a write", tp.produce(tp.produceOf(batchOf("lost")))[0], kerr.NotLeaderForPartition, -1)
}
