package meta_test

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/weir-mq/weir/coord/meta"
)

func TestEmbeddedContract(t *testing.T) { testStoreContract(t, newEmbedded) }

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
	if _, err := meta.OpenEmbedded(file); err == nil || !strings.Contains(err.Error(), file) {
		t.Errorf("got %v, want an error that names the file", err)
	}
	if after, err := os.ReadFile(file); err != nil || !bytes.Equal(after, text) {
		t.Errorf("the file was changed (%v)", err)
	}
}
