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
	"github.com/weir-mq/weir/internal/zktest"
)

// TestTheSecurityPageWorks runs the sh and console blocks of docs/security.md in one shell. Only the ports differ,
// and two timeouts, which a busy machine could pass.
func TestTheSecurityPageWorks(t *testing.T) {
	t.Parallel()
	page, err := os.ReadFile("../docs/security.md")
	check(t, err)
	script, want := pageScript(string(page))
	if len(want) == 0 {
		t.Fatal("the page shows no output")
	}
	ports := map[string]string{}
	script = regexp.MustCompile(`\b(2281|909\d)\b`).ReplaceAllStringFunc(script, func(port string) string {
		if ports[port] == "" {
			_, ports[port], _ = strings.Cut(freeAddr(t), ":")
		}
		return ports[port]
	})

	dir := t.TempDir()
	output, err := os.Create(filepath.Join(t.TempDir(), "output")) // a pipe would be held open by what runs in the background
	check(t, err)
	ctx, cancel := context.WithTimeout(t.Context(), 3*patience) // it has many steps
	defer cancel()
	shell := exec.CommandContext(ctx, "bash", "-e", "-o", "pipefail", "-c", script)
	shell.Env = append(launch.Environ(), "PATH="+pageTools(t)+":"+os.Getenv("PATH"),
		fmt.Sprint("WEIR_ZOOKEEPER_SESSION_TIMEOUT_MS=", longSession.Milliseconds()), fmt.Sprint("WEIR_CONNECTION_LOGIN_TIMEOUT_MS=", patience.Milliseconds()))
	shell.Dir, shell.Stdout, shell.Stderr, shell.SysProcAttr = dir, output, output, &syscall.SysProcAttr{Setpgid: true}
	check(t, shell.Start())
	outcome := shell.Wait()
	_ = syscall.Kill(-shell.Process.Pid, syscall.SIGKILL) // fails if the page has stopped all that it started
	check(t, output.Close())

	printed, err := os.ReadFile(output.Name())
	check(t, err)
	for _, piece := range want {
		if outcome == nil && !strings.Contains(string(printed), piece) {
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

// pageTools returns a folder with weir, and with stand-ins for the start scripts of ZooKeeper and Kafka, whose jars come without them.
func pageTools(t *testing.T) string {
	t.Helper()
	zooKeeper, err := zktest.ClassPath()
	check(t, err)
	kafka, err := filepath.Abs(kafkaLibs)
	check(t, err)
	const jvm = "java -Xmx256m -XX:TieredStopAtLevel=1 -Dzookeeper.jmx.log4j.disable=true -Dlog4j2.level=WARN " +
		"-Dorg.slf4j.simpleLogger.defaultLogLevel=warn -cp"
	dir := t.TempDir()
	for name, line := range map[string]string{
		"zkServer.sh":      fmt.Sprintf(`%s %q org.apache.zookeeper.server.quorum.QuorumPeerMain "$2"`, jvm, zooKeeper),
		"kafka-configs.sh": fmt.Sprintf(`%s %q org.apache.kafka.tools.ConfigCommand "$@"`, jvm, kafka+"/*"),
	} {
		// A file that is being written cannot be run while any child that was forked meanwhile holds it open.
		syscall.ForkLock.RLock()
		err := os.WriteFile(filepath.Join(dir, name), []byte("#!/bin/sh\nexec "+line+"\n"), 0o700)
		syscall.ForkLock.RUnlock()
		check(t, err)
	}
	check(t, os.Symlink(released(t), filepath.Join(dir, "weir")))
	return dir
}
