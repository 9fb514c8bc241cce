package main

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/weir-mq/weir/internal/testca"
)

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"weir": main})
}

// TestScripts runs testdata/script, with these commands beyond testscript's own:
//
//	certify DIR NAME... makes an authority in DIR/ca.pem, and a certificate with its key in each DIR/NAME.pem
//	serve [FLAG...]     starts weir serve on ./data and a free port, prints its start message and sets $ADDR,
//	                    or for more listeners $ADDR2 and so on
//	dev [FLAG...]       does the same with weir cluster dev
//	halt [SIGNAL]       sends TERM, INT or KILL, waits for its end, prints its log, and expects status 0 unless negated
func TestScripts(t *testing.T) { testscript.Run(t, scriptsIn("script")) }

func scriptsIn(folder string) testscript.Params {
	return testscript.Params{
		Dir:                 filepath.Join("testdata", folder),
		RequireExplicitExec: true,
		Setup: func(env *testscript.Env) error {
			env.Values[server{}] = new(server)
			env.Setenv("WEIR_LISTEN", "127.0.0.1:0")
			env.Setenv("WEIR_HTTP", "off")
			env.Setenv("WEIR_LOG_JOURNAL_BYTES", "4194304")
			env.Setenv("GORACE", "atexit_sleep_ms=0")
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"serve": starterOf("serve"), "dev": starterOf("cluster", "dev", "--listen", "127.0.0.1:0"), "halt": stopServer,
			"certify": certify,
		},
	}
}

func certify(ts *testscript.TestScript, _ bool, args []string) {
	ts.Check(os.Mkdir(ts.MkAbs(args[0]), 0o700))
	authority, err := testca.New(ts.MkAbs(args[0]))
	ts.Check(err)
	for _, name := range args[1:] {
		_, err := authority.Issue(name)
		ts.Check(err)
	}
}

type server struct{ process *exec.Cmd }

func starterOf(command ...string) func(*testscript.TestScript, bool, []string) {
	return func(ts *testscript.TestScript, _ bool, args []string) {
		startServer(ts, slices.Concat(command, []string{"--data-dir", ts.MkAbs("data")}, args))
	}
}

func startServer(ts *testscript.TestScript, args []string) {
	process := exec.Command("weir", args...)
	for _, name := range []string{"WEIR_LISTEN", "WEIR_HTTP", "WEIR_LOG_JOURNAL_BYTES", "WEIR_SUPERUSER", "GORACE", "GOCOVERDIR"} {
		process.Env = append(process.Env, name+"="+ts.Getenv(name))
	}
	log, err := os.Create(ts.MkAbs("serve.log"))
	ts.Check(err)
	process.Stderr = log
	stdout, err := process.StdoutPipe()
	ts.Check(err)
	ts.Check(process.Start())
	ts.Check(log.Close())
	ts.Defer(func() {
		if process.ProcessState == nil {
			ts.Logf("ending the broker: %v, %v", process.Process.Kill(), process.Wait())
		}
	})
	ts.Value(server{}).(*server).process = process

	var message string
	for lines := bufio.NewReader(stdout); !strings.Contains(message, "consume"); {
		line, err := lines.ReadString('\n')
		if err != nil {
			ts.Fatalf("weir serve did not start: %s", ts.ReadFile("serve.log"))
		}
		message += line
	}
	for i, found := range regexp.MustCompile(`Kafka clients on (\S+)`).FindAllStringSubmatch(message, -1) {
		ts.Setenv(strings.TrimSuffix(fmt.Sprint("ADDR", i+1), "1"), found[1])
	}
	_, err = io.WriteString(ts.Stdout(), message)
	ts.Check(err)
}

func stopServer(ts *testscript.TestScript, negated bool, args []string) {
	process := ts.Value(server{}).(*server).process
	signals := map[string]syscall.Signal{"TERM": syscall.SIGTERM, "INT": syscall.SIGINT, "KILL": syscall.SIGKILL}
	for _, name := range args {
		ts.Check(process.Process.Signal(signals[name]))
	}
	outcome := process.Wait()
	_, err := io.WriteString(ts.Stderr(), ts.ReadFile("serve.log"))
	ts.Check(err)
	if (outcome != nil) != negated {
		ts.Fatalf("weir serve ended with %v", process.ProcessState)
	}
}
