package meta_test

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"

	"go.etcd.io/bbolt"

	"github.com/weir-mq/weir/coord/meta"
)

func TestEmbeddedContract(t *testing.T) {
	testStoreContract(t, func(t *testing.T) func() meta.Store { return newEmbedded(t) })
}

func TestEmbeddedKeepsAllButEphemeralsOverARestart(t *testing.T) {
	file := filepath.Join(t.TempDir(), "meta.db")
	e, err := meta.OpenEmbedded(file)
	must(t, err)
	s := e.Connect()
	commit(t, s, create("/kept", "a"), set("/kept", "b", 0), ephemeral("/kept/gone"), ephemeral("/gone"))
	must(t, e.Close()) // like a kill, this leaves the session's nodes in the file
	_, err = s.Read(t.Context(), "/kept")
	wantError(t, err, meta.ErrClosed)

	e, err = meta.OpenEmbedded(file)
	must(t, err)
	wantNodes(t, e.Connect(), "b@1 - -", "/kept", "/kept/gone", "/gone")
	must(t, e.Close())
}

func TestEmbeddedRefusesAForeignFile(t *testing.T) {
	file, text := filepath.Join(t.TempDir(), "meta.db"), bytes.Repeat([]byte("not a store "), 2000)
	must(t, os.WriteFile(file, text, 0o600))
	_, err := meta.OpenEmbedded(file)
	wantText(t, err, file)
	if after, err := os.ReadFile(file); err != nil || !bytes.Equal(after, text) {
		t.Errorf("the file was changed (%v)", err)
	}
}

func TestEmbeddedFileOfANewerFormatIsNotWrittenTo(t *testing.T) {
	for bucket, value := range map[string]string{"nodes": "\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x07" + `{"format":10,"x":1}`, "others": ""} {
		path := filepath.Join(t.TempDir(), "meta.db")
		db, err := bbolt.Open(path, 0o600, nil)
		must(t, err)
		must(t, db.Update(func(tx *bbolt.Tx) error {
			b, err := tx.CreateBucket([]byte(bucket))
			must(t, err)
			return b.Put([]byte("/\x00revision"), []byte(value))
		}))
		must(t, db.Close())
		before, err := os.ReadFile(path)
		must(t, err)
		_, err = meta.OpenEmbedded(path)
		wantError(t, err, meta.ErrNewerFormat)
		if after, err := os.ReadFile(path); err != nil || !bytes.Equal(after, before) {
			t.Errorf("the file with the bucket %s has changed (%v)", bucket, err)
		}
	}
}
