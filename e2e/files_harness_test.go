//go:build e2e

package e2e

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/weir-mq/weir/bench/launch"
	"github.com/weir-mq/weir/wire/record"
)

// repositoryFile reads a file of the checkout.
func repositoryFile(t *testing.T, name string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join("..", name))
	check(t, err)
	return string(text)
}

// pathIn makes the folders above a file under root.
func pathIn(t *testing.T, root, name string) string {
	t.Helper()
	path := filepath.Join(root, name)
	check(t, os.MkdirAll(filepath.Dir(path), 0o755))
	return path
}

// writeLines returns the path of a new file.
func writeLines(t *testing.T, lines ...string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file")
	check(t, os.WriteFile(path, []byte(strings.Join(lines, "\n")+"\n"), 0o600))
	return path
}

// flipBit changes one bit of a file in place.
func flipBit(t *testing.T, path string, position int) {
	t.Helper()
	file, err := os.OpenFile(path, os.O_RDWR, 0)
	check(t, err)
	var b [1]byte
	_, err = file.ReadAt(b[:], int64(position))
	check(t, err)
	_, err = file.WriteAt([]byte{b[0] ^ 1}, int64(position))
	check(t, errors.Join(err, file.Close()))
}

// replaceFolder moves a copy into a folder's place.
func replaceFolder(t *testing.T, folder, copied string) {
	t.Helper()
	check(t, os.RemoveAll(folder))
	check(t, os.Rename(copied, folder))
}

// segmentFiles lists the files of a topic's partition 0 that have the extension, oldest first.
func segmentFiles(t *testing.T, b *launch.Broker, topic, extension string) []string {
	t.Helper()
	files, err := filepath.Glob(filepath.Join(b.DataDir, topic+"-0", "*"+extension))
	check(t, err)
	if len(files) == 0 {
		t.Fatalf("%s-0 has no %s file", topic, extension)
	}
	return files
}

// storedBatches reads a topic's partition 0 straight from its files.
func storedBatches(t *testing.T, b *launch.Broker, topic string) (batches []record.Batch) {
	t.Helper()
	for _, file := range segmentFiles(t, b, topic, ".log") {
		data, err := os.ReadFile(file)
		check(t, err)
		for len(data) > 0 {
			var batch record.Batch
			batch, data, err = record.Split(data)
			check(t, err)
			batches = append(batches, batch)
		}
	}
	return batches
}

// storedBytes joins a replica's segments.
func storedBytes(t *testing.T, b *launch.Broker, topic string, partition int32) (all []byte) {
	t.Helper()
	files, err := filepath.Glob(filepath.Join(b.DataDir, fmt.Sprint(topic, "-", partition), "*.log"))
	check(t, err)
	for _, file := range files {
		data, err := os.ReadFile(file)
		check(t, err)
		all = append(all, data...)
	}
	return all
}
