//go:build e2e && linux

package chaos

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"syscall"
	"testing"

	"github.com/weir-mq/weir/bench/launch"
)

var weir = flag.String("weir", "", "the `binary` to try, such as one built with -race (default: built from this tree)")

// isolated says that this process has network and mount namespaces of its own. Nothing here makes a
// link, a route or a mount otherwise, and the kernel removes them all when the process ends.
var isolated bool

const (
	isolatedVariable = "CHAOS_ISOLATED"
	needsRoot        = "needs root, for network and mount namespaces"
)

func TestMain(m *testing.M) {
	flag.Parse()
	if err := runIsolated(m); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

// runIsolated runs the tests in a child with namespaces of its own, or here if it may not have them.
func runIsolated(m *testing.M) error {
	if os.Getenv(isolatedVariable) != "" {
		if isolated = leftParents("net") && leftParents("mnt"); !isolated {
			return errors.New(isolatedVariable + " is set, but this process shares its parent's namespaces")
		}
		if err := run("ip", "link", "set", "lo", "up"); err != nil {
			return err
		}
		m.Run()
		return nil
	}

	// The child has no way to the modules that a first build fetches.
	if *weir == "" {
		dir, err := os.MkdirTemp("", "weir-chaos-bin-")
		if err != nil {
			return err
		}
		defer func() { _ = os.RemoveAll(dir) }()
		*weir = filepath.Join(dir, "weir")
		if err := launch.Build(*weir); err != nil {
			return err
		}
	}
	runtime.LockOSThread() // Linux takes the thread that forked for the parent
	child := exec.Command("/proc/self/exe", append(os.Args[1:], "-weir", *weir)...)
	child.Env, child.Stdout, child.Stderr = append(os.Environ(), isolatedVariable+"=1"), os.Stdout, os.Stderr
	child.SysProcAttr = &syscall.SysProcAttr{Unshareflags: syscall.CLONE_NEWNET | syscall.CLONE_NEWNS, Pdeathsig: syscall.SIGKILL}
	if err := child.Run(); !errors.Is(err, syscall.EPERM) {
		return err
	}
	m.Run()
	return nil
}

func leftParents(namespace string) bool {
	ours, err := os.Readlink("/proc/self/ns/" + namespace)
	parents, parentErr := os.Readlink(fmt.Sprintf("/proc/%d/ns/%s", os.Getppid(), namespace))
	return cmp.Or(err, parentErr) == nil && ours != parents
}

func requireRoot(t *testing.T) {
	t.Helper()
	if !isolated {
		t.Fatal("this test " + needsRoot)
	}
}
