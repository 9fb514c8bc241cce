package main

import (
	"bufio"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/creack/pty"
)

// A session is the real program with a terminal for each stream that the test has not set.
type session struct {
	*rig
	process  *exec.Cmd
	keyboard io.Writer
	screen   *bufio.Reader
}

func (r *rig) onTerminal(in io.Reader, out io.Writer, args ...string) *session {
	process := exec.CommandContext(r.t.Context(), "weir", append(args, "-b", r.addr)...)
	process.Env = append(os.Environ(), "TERM=xterm", "GORACE=atexit_sleep_ms=0")
	process.Stdin, process.Stdout = in, out
	tty, err := pty.StartWithAttrs(process, nil, nil)
	r.check(err)
	r.t.Cleanup(func() { r.check(tty.Close()) })
	return &session{r, process, tty, bufio.NewReader(tty)}
}

// await reads the screen up to the end of a text.
func (s *session) await(text string) {
	s.t.Helper()
	for seen := []byte{}; !strings.HasSuffix(string(seen), text); {
		c, err := s.screen.ReadByte()
		if seen = append(seen, c); err != nil {
			s.t.Fatalf("the screen has %q, and not %q", seen, text)
		}
	}
}

// end returns the rest of the screen, and checks the exit status.
func (s *session) end(wantStatus int) string {
	s.t.Helper()
	rest, _ := io.ReadAll(s.screen) // a terminal that is left ends with an error
	if err := s.process.Wait(); s.process.ProcessState.ExitCode() != wantStatus {
		s.t.Fatalf("it ended with %v, after %q", err, rest)
	}
	return string(rest)
}

func TestOnlyAYesOnATerminalDestroys(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.run("", "topic", "create", "t")
	if got := r.onTerminal(strings.NewReader("y\n"), nil, "topic", "delete", "t").end(1); !strings.Contains(got, "give --yes") {
		t.Errorf("with a yes from a pipe, the screen has %q", got)
	}
	for _, answer := range []string{"\n", "n\n", "yesterday\n", "\x04", " Y\n"} {
		s := r.onTerminal(nil, nil, "topic", "delete", "t")
		s.await("This will delete topic t, with every record. Go on? [y/N] ")
		_, err := io.WriteString(s.keyboard, answer)
		r.check(err)
		if answer == " Y\n" {
			s.await("deleted")
			s.end(0)
		} else {
			s.await("nothing has changed")
			s.end(1)
		}
	}
}

func TestTheClusterCannotDriveTheTerminal(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	const hostile = "é\x1b[2J\u009b\x7f\u202e\r"
	r.run(hostile+"\n\xff\n", "produce", "t")
	r.run("", "group", "seek", hostile, "--to", "start", "-t", "t")
	for line, want := range map[string]string{
		"consume t -e":        `é\u001b[2J\u009b\u007f\u202e\r` + "\r\n" + `\xff`,
		"consume t -e --json": `"value":"é\u001b[2J\u009b\u007f\u202e\r"`,
		"group list":          `é\x1b[2J\u009b\x7f\u202e\r`,
		"group list --json":   `"group":"é\u001b[2J\u009b\u007f\u202e\r"`,
	} {
		if got := r.onTerminal(nil, nil, strings.Fields(line)...).end(0); !strings.Contains(got, want) {
			t.Errorf("%s shows %q, want %q", line, got, want)
		}
	}
}

func TestACharacterMayComeInPieces(t *testing.T) {
	file, err := os.Create(filepath.Join(t.TempDir(), "screen"))
	r := rig{t: t}
	r.check(err)
	out := terminal{screen: new(screen), file: file}
	for _, c := range []byte("€\u009b\xe2.") {
		_, err := out.Write([]byte{c})
		r.check(err)
	}
	r.check(file.Close())
	if got, err := os.ReadFile(file.Name()); string(got) != `€\u009b\xe2.` {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestProgressIsShownOnlyOnATerminal(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.run("", "topic", "create", "t")
	var log strings.Builder
	unseen := exec.CommandContext(t.Context(), "weir", "consume", "t", "-n", "2", "-b", r.addr)
	files := [2]*os.File{}
	for i := range files {
		var err error
		files[i], err = os.CreateTemp(t.TempDir(), "")
		r.check(err)
		t.Cleanup(func() { r.check(files[i].Close()) })
	}
	unseen.Stdout, unseen.Stderr = files[0], &log
	r.check(unseen.Start())
	in, pipe := io.Pipe()
	producing, consuming := r.onTerminal(in, nil, "produce", "t"), r.onTerminal(nil, files[1], "consume", "t", "-n", "2")
	_, err := io.WriteString(pipe, "one\n")
	r.check(err)
	producing.await("Records acknowledged: 1")
	consuming.await("Records read: 1")
	_, err = io.WriteString(pipe, "two\n")
	r.check(err)
	r.check(pipe.Close())
	for _, s := range []*session{producing, consuming} {
		if got := s.end(0); !strings.HasSuffix(got, eraseLine) {
			t.Errorf("the screen is left with %q", got)
		}
	}
	if r.check(unseen.Wait()); log.Len() > 0 {
		t.Errorf("a pipe got %q", log.String())
	}
}

func TestNamesCannotDriveTheTerminal(t *testing.T) {
	if got, want := printable("é\x1b[2J\n\u202e"), `é\x1b[2J\n\u202e`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
