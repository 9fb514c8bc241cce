//go:build e2e

package e2e

import (
	"bytes"
	"crypto/sha256"
	"debug/buildinfo"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/weir-mq/weir/bench/launch"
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

// slowCommand is for builds, which on a busy machine can outlast patience.
func slowCommand(t *testing.T, name string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(t.Context(), name, args...)
	cmd.Env = launch.Environ()
	return cmd
}

// releasing keeps two tests from compiling the release tool at once.
var releasing sync.Mutex

// makeRelease returns the folder of the results. With quick, it has only this machine's, from what Go has compiled already.
func makeRelease(t *testing.T, version string, quick bool) string {
	t.Helper()
	released(t) // or both would compile the same packages at once
	releasing.Lock()
	defer releasing.Unlock()
	dist := t.TempDir()
	args := "ARGS=-version " + version + " -out " + dist
	if quick {
		args += " -trimpath=false -platforms " + runtime.GOOS + "/" + runtime.GOARCH
	}
	run(t, slowCommand(t, "make", "-C", "..", "release", args), nil)
	return dist
}

// tryBroker runs a command line that serves, in a folder outside the checkout. It adds a record to those that must be there.
func tryBroker(t *testing.T, dir, version string, earlier int, argv ...string) {
	t.Helper()
	addr := freeAddr(t)
	env := append(launch.Environ(), "WEIR_LISTEN="+addr, "WEIR_CLIENT_BROKERS="+addr, "WEIR_HTTP=127.0.0.1:0")
	weir := func(input string, args ...string) (string, error) {
		cmd := command(t, argv[0], args...)
		cmd.Dir, cmd.Env, cmd.Stdin = dir, env, strings.NewReader(input)
		output, err := cmd.CombinedOutput()
		return string(output), err
	}
	server := command(t, argv[0], argv[1:]...)
	server.Dir, server.Env = dir, env
	p := startChild(t, server)
	eventually(t, "the broker is healthy", func() bool {
		p.checkRunning()
		_, err := weir("", "cluster", "health")
		return err == nil
	})
	for _, step := range [][3]string{
		{"", "version", fmt.Sprintf("weir %s (%s, %s/%s)\n", version, runtime.Version(), runtime.GOOS, runtime.GOARCH)},
		{"hello\n", "produce greetings", ""},
		{"", "consume greetings -e", strings.Repeat("hello\n", earlier+1)},
	} {
		if got, err := weir(step[0], strings.Fields(step[1])...); err != nil || got != step[2] {
			t.Fatalf("weir %s printed %q, want %q: %v", step[1], got, step[2], err)
		}
	}
	p.stop()
}

func TestReleasedArchives(t *testing.T) {
	t.Parallel()
	dist := makeRelease(t, "v1.2.3", sized(true, false))
	var files []string
	for _, platform := range sized([]string{runtime.GOOS + "_" + runtime.GOARCH}, []string{"linux_amd64", "linux_arm64", "darwin_amd64", "darwin_arm64"}) {
		name, dir := "weir_1.2.3_"+platform, t.TempDir()
		system, arch, _ := strings.Cut(platform, "_")
		if files = append(files, name+".tar.gz"); system == "linux" {
			files = append(files, "weir_1.2.3_"+arch+".deb")
		}
		run(t, command(t, "tar", "-xzf", filepath.Join(dist, name+".tar.gz"), "-C", dir), nil)
		for _, file := range []string{"LICENSE", "README.md", "docs/install.md"} {
			_, err := os.Stat(filepath.Join(dir, name, file))
			check(t, err)
		}
		binary := filepath.Join(dir, name, "weir")
		info, err := buildinfo.ReadFile(binary)
		check(t, err)
		for _, setting := range []string{"CGO_ENABLED=0", "GOOS=" + system, "GOARCH=" + arch} {
			if !strings.Contains(info.String(), "\t"+setting+"\n") {
				t.Errorf("%s was not built with %s", name, setting)
			}
		}
		if system == runtime.GOOS && arch == runtime.GOARCH {
			tryBroker(t, dir, "1.2.3", 0, binary, "serve")
		}
	}

	var want []byte
	for _, file := range files {
		content, err := os.ReadFile(filepath.Join(dist, file))
		check(t, err)
		want = fmt.Appendf(want, "%x  %s\n", sha256.Sum256(content), file)
	}
	if got, err := os.ReadFile(filepath.Join(dist, "SHA256SUMS")); !bytes.Equal(got, want) {
		t.Errorf("SHA256SUMS has (%v):\n%swant:\n%s", err, got, want)
	}
}

// TestGoInstall has git take the module's address for a repository here, which holds the checkout as it is.
func TestGoInstall(t *testing.T) {
	t.Parallel()
	const module = "github.com/weir-mq/weir"
	released(t) // or both would compile the standard library at once
	run(t, slowCommand(t, "go", "mod", "download"), nil)
	repository, modules, bin := t.TempDir(), t.TempDir(), t.TempDir()
	shared, _ := run(t, command(t, "go", "env", "GOMODCACHE"), nil)
	env := slices.Concat(launch.Environ(), []string{
		"GIT_CONFIG_GLOBAL=" + os.DevNull, "GIT_ALLOW_PROTOCOL=file", "GIT_CONFIG_COUNT=1",
		"GIT_CONFIG_KEY_0=url.file://" + repository + ".insteadOf", "GIT_CONFIG_VALUE_0=https://" + module,
		"GONOPROXY=" + module, "GOPROXY=file://" + strings.TrimSpace(string(shared)) + "/cache/download", "GOSUMDB=off",
		"GOMODCACHE=" + modules, "GOFLAGS=-modcacherw", "GOBIN=" + bin, "CGO_ENABLED=0",
	})
	for _, args := range []string{"init --bare", "--work-tree=. add --all", "--work-tree=. commit --message=Release", "tag v1.2.3"} {
		git := command(t, "git", append([]string{"--git-dir", repository, "-c", "user.name=Test", "-c", "user.email=test@example.com"}, strings.Fields(args)...)...)
		git.Env, git.Dir = env, ".."
		run(t, git, nil)
	}
	// With a module cache of its own, which keeps that version from the user's, it compiles every module anew.
	quickly := sized([]string{"-gcflags=github.com/...=-N -l -dwarf=false", "-gcflags=golang.org/...=-N -l -dwarf=false", "-ldflags=-s"}, nil)
	install := slowCommand(t, "go", slices.Concat([]string{"install"}, quickly, []string{module + "/cmd/weir@v1.2.3"})...)
	install.Env, install.Dir = env, bin
	run(t, install, nil)
	tryBroker(t, t.TempDir(), "1.2.3", 0, filepath.Join(bin, "weir"), "serve")
}
