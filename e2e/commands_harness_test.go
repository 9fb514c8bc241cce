//go:build e2e

package e2e

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/weir-mq/weir/bench/launch"
)

func command(t *testing.T, name string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(bounded(t), name, args...)
	cmd.Env = launch.Environ()
	return cmd
}

// slowCommand is for builds, which on a busy machine can outlast patience.
func slowCommand(t *testing.T, name string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(t.Context(), name, args...)
	cmd.Env = launch.Environ()
	return cmd
}

func java(t *testing.T, main string, args ...string) *exec.Cmd {
	t.Helper()
	jars, err := launch.FindJars(kafkaLibs)
	check(t, err)
	return jars.Tool(bounded(t), main, args...)
}

// briefly fits a JVM to a short life, which would not repay its optimiser or a parallel collector.
func briefly(cmd *exec.Cmd) *exec.Cmd {
	cmd.Args = slices.Insert(cmd.Args, 1, "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC")
	return cmd
}

// run feeds input to cmd, which must succeed, and returns what it printed.
func run(t *testing.T, cmd *exec.Cmd, input []byte) (stdout, stderr []byte) {
	t.Helper()
	var out, errs bytes.Buffer
	cmd.Stdin, cmd.Stdout, cmd.Stderr = bytes.NewReader(input), &out, &errs
	if err := cmd.Run(); err != nil {
		t.Fatalf("%v: %v\n%.2000s\n%.4000s", cmd, err, &out, &errs)
	}
	return out.Bytes(), errs.Bytes()
}

// runRefused runs a command that must fail with the given words.
func runRefused(t *testing.T, cmd *exec.Cmd, words string) {
	t.Helper()
	if output, err := cmd.CombinedOutput(); err == nil || !strings.Contains(string(output), words) {
		t.Fatalf("%v ended with %v, and should fail with %q:\n%.4000s", cmd, err, words, output)
	}
}

// runPrinting runs a command that must succeed, and print all of the pieces.
func runPrinting(t *testing.T, cmd *exec.Cmd, pieces ...string) {
	t.Helper()
	output, _ := run(t, cmd, nil)
	for _, piece := range pieces {
		if !strings.Contains(string(output), piece) {
			t.Fatalf("%v did not print %q:\n%.4000s", cmd, piece, output)
		}
	}
}

func weirFails(t *testing.T, words string, args ...string) {
	t.Helper()
	runRefused(t, command(t, released(t), args...), words)
}

func weirPrints(t *testing.T, args ...string) string {
	t.Helper()
	output, _ := run(t, command(t, released(t), args...), nil)
	return string(output)
}

// kcatConsume reads a topic to its end.
func kcatConsume(t *testing.T, b *launch.Broker, topic string, flags ...string) []byte {
	args := []string{"-C", "-b", b.Addr, "-t", topic, "-e", "-q", "-X", "check.crcs=true", "-X", "fetch.wait.max.ms=10"}
	output, _ := run(t, command(t, "kcat", append(args, flags...)...), nil)
	return output
}

// standIns returns a folder of shell scripts, by their names.
func standIns(t *testing.T, scripts map[string]string) string {
	t.Helper()
	dir := t.TempDir()
	for name, script := range scripts {
		// A file that is being written cannot be run while any child that was forked meanwhile holds it open.
		syscall.ForkLock.RLock()
		err := os.WriteFile(filepath.Join(dir, name), []byte("#!/bin/sh\n"+script+"\n"), 0o700)
		syscall.ForkLock.RUnlock()
		check(t, err)
	}
	return dir
}
