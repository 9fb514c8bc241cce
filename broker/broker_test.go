package broker_test

import (
	"errors"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir-mq/weir/broker"
)

func (tp topic) delete() {
	tp.t.Helper()
	wantEqual(tp.t, "error of the deletion", call[*kmsg.DeleteTopicsResponse](tp.client, deletionFor(5, tp.name)).Topics[0].ErrorCode, 0)
}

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
	tp.wantFetched(tp.fetchOf(0), "0:error 1")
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
	tp.wantFetched(tp.fetchOf(0), "0:error 100")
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

func TestHealthProbes(t *testing.T) {
	wantEqual(t, "address when off", start(t).HTTPAddr(), "")
	b := start(t, "http.listener=127.0.0.1:0")
	for path, want := range map[string]string{"/healthz": "200 OK: ok\n", "/readyz": "200 OK: ok\n", "/nothing": "404 Not Found: 404 page not found\n"} {
		req, err := http.NewRequestWithContext(t.Context(), http.MethodGet, "http://"+b.HTTPAddr()+path, nil)
		must(t, err)
		resp, err := http.DefaultClient.Do(req)
		must(t, err)
		body, err := io.ReadAll(resp.Body)
		must(t, errors.Join(err, resp.Body.Close()))
		wantEqual(t, path, resp.Status+": "+string(body), want)
	}
}
