//go:build e2e

package e2e

import (
	"bytes"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/weir-mq/weir/coord/meta"
)

// filesIn returns the bytes of each file under a folder, or of the one file, by path.
func filesIn(t *testing.T, root string) map[string]string {
	t.Helper()
	files := map[string]string{}
	check(t, filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		var data []byte
		if err == nil && !entry.IsDir() {
			data, err = os.ReadFile(path)
		}
		files[path] = string(data)
		return err
	}))
	return files
}

// wantRefusedUntouched tries every command that opens what is stored.
func (c *cluster) wantRefusedUntouched(message string, stored func() map[string]string) {
	t, b, before := c.t, c.Brokers[0], stored()
	t.Helper()
	wantRefusal(t, b, message)
	for _, args := range [][]string{{"backup", "-"}, {"restore", "--no-backup"}, {"restore", filepath.Join(fixtureDir, "format1-backup.json")}} {
		output, err := c.onZooKeeper(append(args, "--data-dir", b.DataDir)...)
		if err == nil || !strings.Contains(output, message) {
			t.Errorf("%v said %.300q, want a refusal that says %q", args, output, message)
		}
	}
	if !maps.Equal(stored(), before) {
		t.Error("a refusal has changed what is stored")
	}
}

func TestNewerFormatIsRefusedUntouched(t *testing.T) {
	t.Parallel()
	const newerNode, newerRelease = `{"format":2,"next":"otherwise"}`, "written by a newer release"
	raise := meta.Op{Kind: meta.OpSet, Path: "/producer_ids", Data: []byte(newerNode), Version: meta.AnyVersion}

	t.Run("data folder", func(t *testing.T) {
		c, _ := unpackFixture(t, filepath.Join(fixtureDir, "format1-node.zip"))
		dir := c.Brokers[0].DataDir
		data, err := os.ReadFile(filepath.Join(dir, "weir.json"))
		check(t, err)
		data = bytes.Replace(data, []byte(`"format": 1`), []byte(`"runs": 7, "format": 2`), 1)
		check(t, os.WriteFile(filepath.Join(dir, "weir.json"), data, 0o600))
		c.wantRefusedUntouched("has format 2, and this build reads format 1", func() map[string]string { return filesIn(t, dir) })
	})
	t.Run("embedded store", func(t *testing.T) {
		c, _ := unpackFixture(t, filepath.Join(fixtureDir, "format1-node.zip"))
		path := filepath.Join(c.Brokers[0].DataDir, "metadata.db")
		embedded, err := meta.OpenEmbedded(path)
		check(t, err)
		check(t, embedded.Connect().Commit(bounded(t), raise, meta.Op{Kind: meta.OpCreateEphemeral, Path: meta.PresencePath + "/1"}))
		check(t, embedded.Close())
		c.wantRefusedUntouched(newerRelease, func() map[string]string { return filesIn(t, path) })
	})
	t.Run("ZooKeeper", func(t *testing.T) {
		c, _ := unpackFixture(t, filepath.Join(fixtureDir, "format1-cluster.zip"))
		check(t, c.dialZooKeeper().Commit(bounded(t), raise))
		c.wantRefusedUntouched(newerRelease, c.znodes)
	})
}
