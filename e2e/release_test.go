//go:build e2e

package e2e

import (
	"bytes"
	"crypto/sha256"
	"debug/buildinfo"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/weir-mq/weir/bench/launch"
	"github.com/weir-mq/weir/internal/testsize"
)

func TestReleasedArchives(t *testing.T) {
	t.Parallel()
	dist := makeRelease(t, "v1.2.3", testsize.Pick(true, false))
	var files []string
	for _, platform := range testsize.Pick([]string{runtime.GOOS + "_" + runtime.GOARCH}, []string{"linux_amd64", "linux_arm64", "darwin_amd64", "darwin_arm64"}) {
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
	quickly := testsize.Pick([]string{"-gcflags=github.com/...=-N -l -dwarf=false", "-gcflags=golang.org/...=-N -l -dwarf=false", "-ldflags=-s"}, nil)
	install := slowCommand(t, "go", slices.Concat([]string{"install"}, quickly, []string{module + "/cmd/weir@v1.2.3"})...)
	install.Env, install.Dir = env, bin
	run(t, install, nil)
	tryBroker(t, t.TempDir(), "1.2.3", 0, filepath.Join(bin, "weir"), "serve")
}
