package meta_test

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"

	"github.com/weir-mq/weir/coord/meta"
)

var restoredAt = time.UnixMilli(1_800_000_000_000)

func snapshot(t *testing.T, s meta.Store) *meta.Snapshot {
	t.Helper()
	taken, err := meta.TakeSnapshot(t.Context(), s)
	must(t, err)
	return taken
}

func backupOf(t *testing.T, s *meta.Snapshot) []byte {
	t.Helper()
	var file bytes.Buffer
	must(t, s.WriteBackup(&file))
	return file.Bytes()
}

// wantRestored compares all but the nodes that a restore is to change.
func wantRestored(t *testing.T, from, to meta.Store) {
	t.Helper()
	got, want := dump(t, to, "/"), dump(t, from, "/")
	for _, p := range []string{"/origin", "/restore", "/revision", "/producer_ids"} {
		delete(got, p)
		delete(want, p)
	}
	if delete(want, "/brokers/ids/1"); !maps.Equal(got, want) {
		t.Fatalf("restored %.2000q\nwant %.2000q", got, want)
	}
}

func TestBackupCarriesEveryLastingNode(t *testing.T) {
	from, to := smallSource(t), newEmbedded(t)()
	backup, err := meta.ReadBackup(t.Context(), bytes.NewReader(backupOf(t, snapshot(t, from))))
	must(t, err)
	must(t, backup.Restore(t.Context(), to, restoredAt))
	wantRestored(t, from, to)

	im := load(t, to, nil)
	if want := (meta.Restore{From: backup.Revision, Revision: restoredAt.UnixMilli(), Pending: true}); im.Restore != want || im.Revision != want.Revision {
		t.Errorf("revision %d has the restore %+v, want %+v", im.Revision, im.Restore, want)
	}
	if im.NextProducerID < im.Revision*meta.ProducerIDsPerBlock {
		t.Errorf("producer id %d may have been given out before revision %d", im.NextProducerID, im.Revision)
	}
	before := dump(t, to, "/")
	wantError(t, backup.Restore(t.Context(), to, restoredAt), meta.ErrOccupied)
	if !maps.Equal(dump(t, to, "/"), before) {
		t.Error("a refused restore changed the store")
	}
}

func TestBackupFileReadsTheSameOrNamesTheCause(t *testing.T) {
	file := backupOf(t, snapshot(t, smallSource(t)))
	read := func(data []byte) error {
		got, err := meta.ReadBackup(t.Context(), bytes.NewReader(data))
		if err == nil && !bytes.Equal(backupOf(t, got), file) {
			t.Fatalf("this was taken for a backup, and is not the same:\n%s", data)
		}
		return err
	}
	replaced := func(from, to string) []byte { return bytes.ReplaceAll(file, []byte(from), []byte(to)) }

	var compact bytes.Buffer
	must(t, json.Compact(&compact, file))
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().Bytes(replaced("\n", "\r\n"))
	must(t, err)
	for _, same := range [][]byte{replaced("\n", "\r\n"), append([]byte("\ufeff"), file...), utf16, compact.Bytes()} {
		must(t, read(same))
	}
	for cause, data := range map[string][]byte{
		"is empty":                nil,
		"fails its checksum":      replaced(`\"leader\":2`, `\"leader\":3`),
		"something after its end": slices.Concat(file, file),
		"newer release":           []byte(`{"nodes":7,"weir_backup":2}`),
		"did not write it":        []byte(`{"format":1}`),
		"or is not one":           []byte("PK\x03\x04"),
	} {
		wantText(t, read(data), cause)
	}
	for n := 1; n < len(bytes.TrimSpace(file)); n++ {
		wantText(t, read(file[:n]), "cut short")
	}
	for i := range file {
		flipped := bytes.Clone(file)
		flipped[i] ^= 1 << (i % 8)
		if err := read(flipped); err != nil && !strings.Contains(err.Error(), "backup") {
			t.Errorf("a flip in byte %d gives %q", i, err)
		}
	}
}

func TestSnapshotOfAStoreInUseIsOfOneRevision(t *testing.T) {
	for writeAt := 1; ; writeAt++ {
		s := newEmbedded(t)()
		w, reads := claim(t, s, 1), 0
		must(t, update(t, w, put(newTopic(1, "old", 501))))
		taken := snapshot(t, &tappedStore{Store: s, onRead: func([]string) {
			if reads++; reads == writeAt {
				must(t, update(t, w, drop(topicID(1))))
				must(t, update(t, w, put(newTopic(2, "new", 501))))
			}
		}})
		if !bytes.Equal(backupOf(t, taken), backupOf(t, snapshot(t, s))) {
			t.Fatalf("a write before read %d left a snapshot that the store never held", writeAt)
		}
		if reads < writeAt {
			return
		}
	}
}

func TestSnapshotRefusesANewerFormat(t *testing.T) {
	s := smallSource(t)
	commit(t, s, set("/producer_ids", `{"format":2}`, meta.AnyVersion))
	_, err := meta.TakeSnapshot(t.Context(), s)
	wantError(t, err, meta.ErrNewerFormat)
}
