package engine

import (
	"encoding/json"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/weir-mq/weir/wire/record"
)

// runningFolder returns the data folder of an open store, with something in each kind of file.
func runningFolder(t *testing.T) string {
	dir := t.TempDir()
	s, l := openOnDisk(t, dir, testStorage(), testTopic())
	odd := record.Record{Value: []byte("\x1b[2J\n\xff"), Headers: []record.Header{{Key: "a\nb", Value: []byte{}}}}
	batches := []record.Batch{batchOf(small, 1), batchOf(small, 2), producedBy(9, 0, 0, 1), batchOf(small, 3), batchOf(small, 4)}
	for _, b := range append(batches, record.Build(record.BuildOptions{Codec: record.Gzip}, odd)) {
		wantError(t, s.Checkpoint(), nil)
		_, err := produce(l, b)
		wantError(t, err, nil)
	}
	wantError(t, s.journal.commit(), nil)
	return dir
}

func dump(t *testing.T, path string, opts DumpOptions) string {
	t.Helper()
	var out strings.Builder
	wantError(t, Dump(&out, path, opts), nil)
	return out.String()
}

func TestDumpPrintsEveryKindOfFile(t *testing.T) {
	dir := runningFolder(t)
	odd := `type=record offset=5 timestamp=0 key=<nil> value="\x1b[2J\n\xff"` + "\n" + `type=header key="a\nb" value=""`
	for path, lines := range map[string][]string{
		"t-0": {
			"type=partition topic_id=AQAAAAAAAAAAAAAAAAAAAA", "type=entry offset=2 position=340", "type=entry timestamp=2 offset=1",
			"type=batch position=0 bytes=170 base_offset=0", "codec=gzip", odd,
		},
		"": {
			"type=identity format=1 broker_id=1", "clean=false logs=1", "type=log topic=t partition=0", "type=segment base=0",
			"type=epoch leader_epoch=0 offset=0", "type=producer id=9 epoch=0 next_sequence=1", "type=append", odd,
		},
	} {
		path = filepath.Join(dir, path)
		text := dump(t, path, DumpOptions{Records: true})
		for _, line := range lines {
			if !strings.Contains(text, line) {
				t.Errorf("no %s in:\n%s", line, text)
			}
		}
		equal(t, "records unasked", strings.Contains(dump(t, path, DumpOptions{}), "type=record"), false)
		for line := range strings.Lines(dump(t, path, DumpOptions{Records: true, JSON: true})) {
			var object struct{ Type string }
			if err := json.Unmarshal([]byte(line), &object); err != nil || object.Type == "" {
				t.Errorf("%s: %v", line, err)
			}
		}
	}
}

func TestDumpReportsDamage(t *testing.T) {
	for name, c := range map[string]struct{ flip, position int }{
		"t-0/00000000000000000000.log":       {smallBytes + 100, smallBytes},
		"t-0/00000000000000000000.index":     {0, 8},
		"t-0/00000000000000000000.timeindex": {0, 12},
		"t-0/" + partitionFile:               {0, 0},
		checkpointFile:                       {20, 0},
		identityFile:                         {0, 0},
	} {
		dir := t.TempDir()
		s, l := openOnDisk(t, dir, testStorage(), testTopic())
		for timestamp := range int64(6) {
			_, err := produce(l, batchOf(small, timestamp))
			wantError(t, err, nil)
		}
		wantError(t, s.Close(), nil)
		path := filepath.Join(dir, name)
		data, err := os.ReadFile(path)
		wantError(t, err, nil)
		data[c.flip] ^= 0x10
		wantError(t, os.WriteFile(path, data, 0), nil)
		wantError(t, os.Chmod(path, 0o400), nil)
		wantDamage(t, Dump(io.Discard, path, DumpOptions{}), path, c.position)
	}
}

func TestDumpRefusesWhatIsNotStored(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "notes")
	wantError(t, Dump(io.Discard, path, DumpOptions{}), fs.ErrNotExist)
	wantError(t, os.WriteFile(path, nil, 0o600), nil)
	wantMessage(t, Dump(io.Discard, path, DumpOptions{}), "does not have the name")
	wantMessage(t, Dump(io.Discard, dir, DumpOptions{}), "holds no stored file")
}

func TestDumpReadsAKeyIndex(t *testing.T) {
	var data []byte
	withRig(t, func(r *rig) {
		r.index()
		r.add(batchOfKeys("123456789"))
		pass(keyInterval)
		data = r.read(pathOf(0, keySuffix))
	})
	dump := func() (string, error) {
		var out strings.Builder
		path := segmentPath(t.TempDir(), 0, keySuffix)
		wantError(t, os.WriteFile(path, data, 0o600), nil)
		err := Dump(&out, path, DumpOptions{})
		return out.String(), err
	}
	const want = "type=run position=0 bytes=78 end=1 revision=0 entries=1\ntype=entry hash=e3069283 position=0\n" // CRC-32C's check value
	if text, err := dump(); err != nil || !strings.HasSuffix(text, want) {
		t.Errorf("got %q and %v", text, err)
	}
	for _, at := range []int{keyBlockBytes + 1, 1} {
		data[at]++
		if _, err := dump(); !isDamage(err) {
			t.Errorf("with byte %d changed, got %v", at, err)
		}
	}
}
