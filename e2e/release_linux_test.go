//go:build e2e

package e2e

import (
	"debug/elf"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"
)

// TestDebianPackage has dpkg install, upgrade and purge it in a scratch root. The programs with which
// its scripts would change the machine are stand-ins that note their calls.
func TestDebianPackage(t *testing.T) {
	t.Parallel()
	root, notes := t.TempDir(), t.TempDir()
	calls := filepath.Join(notes, "calls")
	note := `echo "${0##*/} $*" >> ` + calls
	tools := standIns(t, map[string]string{"useradd": note, "systemctl": note, "getent": "grep -qs useradd " + calls})
	check(t, os.WriteFile(pathIn(t, root, "var/lib/dpkg/status"), nil, 0o644))
	pathIn(t, root, "var/lib/dpkg/updates/0")
	pathIn(t, root, "run/systemd/system/0")
	dpkg := func(args ...string) {
		t.Helper()
		cmd := command(t, "dpkg", slices.Concat([]string{
			"--root=" + root, "--log=" + filepath.Join(notes, "log"), "--force-script-chrootless", "--force-not-root", "--force-depends",
		}, args)...)
		cmd.Env = append(cmd.Env, "PATH="+tools+":"+os.Getenv("PATH")+":/usr/sbin:/sbin")
		run(t, cmd, nil)
	}
	install := func(version string) {
		dpkg("--refuse-downgrade", "--install", filepath.Join(makeRelease(t, version, true), "weir_"+version+"_"+runtime.GOARCH+".deb"))
	}

	install("1.2.3-rc.1")
	unit, err := os.ReadFile(filepath.Join(root, "usr/lib/systemd/system/weir.service"))
	check(t, err)
	directive := func(name string) string {
		return string(regexp.MustCompile(`(?m)^` + name + `=(.*)$`).FindSubmatch(unit)[1])
	}
	argv := strings.Fields(strings.ReplaceAll(" "+directive("ExecStart"), " /", " "+root+"/"))
	binary, err := elf.Open(argv[0])
	check(t, err)
	if binary.Section(".interp") != nil || binary.Section(".dynamic") != nil {
		t.Error("the binary is not static")
	}
	check(t, binary.Close())

	// The data folder must be the one that the unit may write to. The edit must outlast the upgrade.
	config, data := argv[len(argv)-1], "/var/lib/"+directive("StateDirectory")
	settings, err := os.ReadFile(config)
	check(t, err)
	check(t, os.WriteFile(config, []byte(strings.Replace(string(settings), "\nlog.dirs="+data+"\n", "\nlog.dirs="+root+data+"\n", 1)), 0o640))
	serve := func(version string, earlier int) {
		t.Helper()
		if printed, _ := run(t, command(t, argv[0], append(argv[1:], "--print-config")...), nil); !strings.Contains(string(printed), root+data) {
			t.Fatalf("the data would not be in %s:\n%s", root+data, printed)
		}
		tryBroker(t, root, version, earlier, argv...)
	}
	serve("1.2.3-rc.1", 0)
	install("1.2.3")
	serve("1.2.3", 1)

	dpkg("--purge", "weir")
	for _, file := range []string{argv[0], config} {
		if _, err := os.Stat(file); !errors.Is(err, fs.ErrNotExist) {
			t.Errorf("after the purge, %s gives %v", file, err)
		}
	}
	kept, _ := run(t, command(t, released(t), "dump", "--verify", root+data), nil)
	if segment, err := os.ReadFile(root + data + "/greetings-0/00000000000000000000.log"); strings.Count(string(segment), "hello") != 2 {
		t.Errorf("the purge left %q (%v):\n%s", segment, err, kept)
	}

	noted, err := os.ReadFile(calls)
	check(t, err)
	want := "^useradd --root .* " + directive("User") + "\nsystemctl disable --now weir.service\n$"
	if got := strings.ReplaceAll(string(noted), "systemctl daemon-reload\n", ""); !regexp.MustCompile(want).MatchString(got) {
		t.Errorf("the scripts should make the user once, never start the broker, and stop it at the removal. They ran:\n%s", noted)
	}
}
