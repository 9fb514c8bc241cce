package main

import (
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
	"golang.org/x/sys/unix"
)

// TestLinuxScripts runs testdata/linux, where break-disk makes the running
// broker's writes fail from the first kilobyte of a file on.
func TestLinuxScripts(t *testing.T) {
	params := scriptsIn("linux")
	params.Cmds["break-disk"] = func(ts *testscript.TestScript, _ bool, _ []string) {
		pid := ts.Value(server{}).(*server).process.Process.Pid
		ts.Check(unix.Prlimit(pid, unix.RLIMIT_FSIZE, &unix.Rlimit{Cur: 1024, Max: 1024}, nil))
	}
	testscript.Run(t, params)
}
