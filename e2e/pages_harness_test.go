//go:build e2e

package e2e

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/weir-mq/weir/bench/launch"
)

// ownPorts puts a free port in place of each that the manual uses.
func ownPorts(t *testing.T, page string) string {
	ports := map[string]string{}
	return regexp.MustCompile(`\b(2281|909\d|9680)\b`).ReplaceAllStringFunc(page, func(port string) string {
		if ports[port] == "" {
			_, ports[port], _ = strings.Cut(freeAddr(t), ":")
		}
		return ports[port]
	})
}

// runPage runs the sh and console blocks of a page in one shell, in a new folder and on ports of its own.
// The setup, whose ports change likewise, comes first. The programs in the folder tools come before the machine's.
func runPage(t *testing.T, page, setup, tools string) {
	t.Helper()
	script, want := pageScript(ownPorts(t, "```sh\n"+setup+"\n```\n"+page))
	if len(want) == 0 {
		t.Fatal("the page shows no output")
	}
	dir := t.TempDir()
	output, err := os.Create(filepath.Join(t.TempDir(), "output")) // a pipe would be held open by what runs in the background
	check(t, err)
	ctx, cancel := context.WithTimeout(t.Context(), 3*patience) // it has many steps
	defer cancel()
	shell := exec.CommandContext(ctx, "bash", "-e", "-o", "pipefail", "-c", script)
	shell.Env = append(launch.Environ(), "PATH="+tools+":"+os.Getenv("PATH"))
	shell.Dir, shell.Stdout, shell.Stderr, shell.SysProcAttr = dir, output, output, &syscall.SysProcAttr{Setpgid: true}
	check(t, shell.Start())
	outcome := shell.Wait()
	_ = syscall.Kill(-shell.Process.Pid, syscall.SIGKILL) // fails if the page has stopped all that it started
	check(t, output.Close())

	printed, err := os.ReadFile(output.Name())
	check(t, err)
	rest := string(printed)
	for _, piece := range want {
		var found bool
		if _, rest, found = strings.Cut(rest, piece); outcome == nil && !found {
			outcome = fmt.Errorf("they did not print:\n%s", piece)
		}
	}
	if outcome != nil {
		logs, _ := filepath.Glob(filepath.Join(dir, "*", "*.log")) // the pattern is well formed
		for _, path := range logs {
			log, err := os.ReadFile(path)
			t.Logf("%s (%v):\n%s", path, err, tail(log))
		}
		t.Fatalf("the page's commands: %v\nThey printed:\n%s", outcome, tail(printed))
	}
}

// pageScript joins a page's commands. Those of a console block are judged by the output that it shows, and not by their status.
func pageScript(page string) (script string, want []string) {
	for _, block := range regexp.MustCompile("(?ms)^```(sh|console)\n(.*?)^```$").FindAllStringSubmatch(page, -1) {
		if block[1] == "sh" {
			script += block[2]
			continue
		}
		var shown string
		for line := range strings.Lines(block[2]) {
			if typed, isCommand := strings.CutPrefix(line, "$ "); isCommand {
				script += strings.TrimSpace(typed) + " || true\n"
			} else {
				shown += line
			}
		}
		want = append(want, shown)
	}
	return script, want
}
