package broker_test

import (
	"encoding/json"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/weir-mq/weir/broker"
	"github.com/weir-mq/weir/coord/meta"
)

// wantRefused starts a stopped broker, which must fail with an error that has the phrase.
func (c *cluster) wantRefused(id int32, phrase string) {
	c.t.Helper()
	b, err := broker.Start(broker.Config{
		DataDir: c.dir(id), Settings: settingsOf(fmt.Sprint("broker.id=", id)), Metadata: c.store, Logger: slog.New(slog.DiscardHandler),
	})
	if err == nil {
		c.running[id] = b
	}
	if err == nil || !strings.Contains(err.Error(), phrase) {
		c.t.Fatalf("broker %d got %v, want a refusal that says %q", id, err, phrase)
	}
}

// saveStore returns a function that takes the cluster's store back to now. No broker may run at either time.
func (c *cluster) saveStore() (rollBack func()) {
	path := filepath.Join(c.root, "metadata.db")
	saved, err := os.ReadFile(path)
	must(c.t, err)
	return func() {
		must(c.t, c.store.Close())
		must(c.t, os.WriteFile(path, saved, 0o600))
		c.store, err = meta.OpenEmbedded(path)
		must(c.t, err)
	}
}

// editJSON changes some fields of an object.
func editJSON(t testing.TB, data []byte, fields map[string]any) []byte {
	var object map[string]any
	must(t, json.Unmarshal(data, &object))
	for name, value := range fields {
		object[name] = value
	}
	data, err := json.Marshal(object)
	must(t, err)
	return data
}

// forgetSeen takes away what a data folder has noted of its metadata.
func forgetSeen(t *testing.T, dir string) {
	path := filepath.Join(dir, "weir.json")
	data, err := os.ReadFile(path)
	must(t, err)
	must(t, os.WriteFile(path, editJSON(t, data, map[string]any{"seen": nil}), 0o600))
}

func (c *cluster) setRevision(revision int64) {
	session := c.store.Connect()
	nodes, err := session.Read(c.t.Context(), meta.RevisionPath)
	must(c.t, err)
	data := editJSON(c.t, nodes[0].Data, map[string]any{"revision": revision, "history": nil})
	must(c.t, session.Commit(c.t.Context(), meta.Op{Kind: meta.OpSet, Path: meta.RevisionPath, Data: data, Version: meta.AnyVersion}))
	must(c.t, session.Close())
}

func (c *cluster) writeOn(id int32, name string) {
	c.assignedTopic(name, [][]int32{{id}}).store(batchOf(name))
}

func TestRunningBrokersStopWhenTheMetadataGoesBack(t *testing.T) {
	c := startCluster(t, 2, "controlled.shutdown.enable=false")
	c.setRevision(2)
	for _, b := range c.running {
		awaitFailure(t, b, "it has gone back")
	}
}

func TestRollbackIsRefusedAfterRevisionsHaveCaughtUp(t *testing.T) {
	c := startCluster(t, 1)
	c.stop(1)
	rollBack := c.saveStore()
	for range 2 {
		c.restart(1)
	}
	c.stop(1)
	rollBack()
	c.wantRefused(1, "it is at revision")
	c.setRevision(1000)
	c.wantRefused(1, "it has this broker's stamp")
}

func TestLogAheadOfTheMetadataIsRefusedThoughTheFolderNotedNothing(t *testing.T) {
	c := startCluster(t, 1)
	id := c.createAssigned("t", [][]int32{{1}})
	c.stop(1)
	rollBack := c.saveStore()
	c.restart(1)
	topic{c.dial(1), "t", id}.store(batchOf("later"))
	c.stop(1)
	rollBack()
	forgetSeen(t, c.dir(1))
	c.wantRefused(1, "it has leader epoch 0 for t-0, and the folder has 1")
}

func TestFolderThatMissedTheRestoreIsRefused(t *testing.T) {
	c := startCluster(t, 1)
	c.stop(1)
	rollBack := c.saveStore()
	c.writeOn(c.add(), "only-on-2")
	c.stop(2)
	rollBack()
	_, err := broker.RestoreInPlace(t.Context(), broker.Config{Metadata: c.store}, "")
	must(t, err)
	c.restart(1) // which has never heard of the other
	c.wantRefused(2, "restored without hearing of data folder")
}

func TestLostMetadataLeavesDataWhole(t *testing.T) {
	dir := t.TempDir()
	metadata, backup := filepath.Join(dir, "metadata.db"), filepath.Join(t.TempDir(), "backup")
	must(t, start(t, "log.dirs="+dir).Close())
	withoutTopic, err := os.ReadFile(metadata)
	must(t, err)
	b := start(t, "log.dirs="+dir)
	tp := newTopic(dial(t, b), 1)
	tp.store(batchOf("precious"))
	must(t, b.Close())
	must(t, os.Rename(metadata, backup))

	if _, err := broker.Start(broker.Config{DataDir: dir, Listen: "127.0.0.1:0"}); err == nil || !strings.Contains(err.Error(), "empty or missing") {
		t.Fatalf("a start without metadata got %v", err)
	}

	must(t, os.Rename(backup, metadata))
	b = start(t, "log.dirs="+dir)
	tp.on(b).wantFetched(tp.fetchOf(0), "0:[precious]")
	must(t, b.Close())

	// If the loss goes unnoticed, not even a new topic of the same name, written to and deleted, costs the old data.
	must(t, os.WriteFile(metadata, withoutTopic, 0o600))
	forgetSeen(t, dir)
	tp = tp.on(start(t, "log.dirs="+dir))
	tp.wantFetched(tp.fetchOf(0), "0:UNKNOWN_TOPIC_ID")
	tp.id = createTopic(tp.client, tp.name, 1)
	tp.store(batchOf("other"))
	tp.wantFetched(tp.fetchOf(0), "0:[other]")
	tp.delete()
	kept, err := filepath.Glob(filepath.Join(dir, "stray", "*", tp.name+"-0", "*.log"))
	if len(kept) != 1 {
		t.Fatalf("got segments %v (%v), want the old one", kept, err)
	}
	data, err := os.ReadFile(kept[0])
	must(t, err)
	wantEqual(t, "the old record", string(recordsIn(t, data)[0].Value), "precious")
}
