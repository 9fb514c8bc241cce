//go:build e2e

package e2e

import (
	"bytes"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/weir-mq/weir/internal/testsize"
)

func TestRealTextSurvivesARestart(t *testing.T) {
	const topic = "source"
	var text []byte
	// src/time has the longest line of all, which is over 1 MiB.
	for _, folder := range testsize.Pick([]string{"src/net", "src/time"}, []string{"."}) {
		text = append(text, goSource(t, folder)...)
	}
	if len(text) < 1<<20 {
		t.Fatalf("found only %d bytes of Go source", len(text))
	}
	b := startWeir(t, released)
	run(t, command(t, released(t), "produce", topic, "-b", b.Addr), text)
	check(t, b.Stop())
	check(t, b.Start(t.Context()))

	consumed, _ := run(t, command(t, released(t), "consume", topic, "-b", b.Addr, "-e"), nil)
	checkSameText(t, "weir consume", consumed, text)
	checkSameText(t, "kcat", kcatConsume(t, b, topic), text)
}

// goSource joins the .go files under a folder of the Go distribution, each ending in a newline.
func goSource(t *testing.T, folder string) (text []byte) {
	t.Helper()
	goroot, _ := run(t, command(t, "go", "env", "GOROOT"), nil)
	files := os.DirFS(strings.TrimSpace(string(goroot)))
	check(t, fs.WalkDir(files, folder, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() || filepath.Ext(path) != ".go" {
			return err
		}
		source, err := fs.ReadFile(files, path)
		text = append(append(text, bytes.TrimSuffix(source, []byte("\n"))...), '\n')
		return err
	}))
	return text
}

func checkSameText(t *testing.T, reader string, got, want []byte) {
	t.Helper()
	if bytes.Equal(got, want) {
		return
	}
	at := 0
	for at < min(len(got), len(want)) && got[at] == want[at] {
		at++
	}
	t.Errorf("%s gave %d bytes for %d, which differ from line %d on:\n got %.80q\nwant %.80q",
		reader, len(got), len(want), 1+bytes.Count(want[:at], []byte("\n")), got[at:], want[at:])
}
