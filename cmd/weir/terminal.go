package main

import (
	"fmt"
	"os"
	"sync"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/weir-mq/weir/internal/human"
)

const (
	// progressInterval is also how long work may take before any progress is shown.
	progressInterval = 500 * time.Millisecond
	eraseLine        = "\r\x1b[K"
)

// A screen is what standard output and standard error share when both are terminals.
type screen struct {
	mu       sync.Mutex
	progress *os.File // where a line of progress stands, if one does
	midLine  bool     // progress would overwrite a line that is not finished
}

// A terminal is standard output or standard error when that is one. It shows as text whatever
// the terminal would act on, in escapes that are also right inside a JSON string.
type terminal struct {
	*screen
	file    *os.File
	partial []byte // the start of a character that the next write may finish
}

// guardTerminals has the commands write through a terminal where there is one. Pipes and files get every byte.
func guardTerminals(root *cobra.Command) {
	shared := new(screen)
	if isTerminal(os.Stdout) {
		root.SetOut(&terminal{screen: shared, file: os.Stdout})
	}
	if isTerminal(os.Stderr) {
		root.SetErr(&terminal{screen: shared, file: os.Stderr})
	}
}

func isTerminal(stream any) bool {
	if t, ok := stream.(*terminal); ok {
		stream = t.file
	}
	file, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

func (t *terminal) Write(p []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	var shown []byte
	rest := append(t.partial, p...) //nolint:gocritic // what is left of it becomes t.partial
	for utf8.FullRune(rest) {
		r, size := utf8.DecodeRune(rest)
		switch {
		case r == utf8.RuneError && size == 1:
			shown = fmt.Appendf(shown, `\x%02x`, rest[0])
		case r == '\r':
			shown = append(shown, `\r`...)
		case r != '\n' && r != '\t' && unicode.In(r, unicode.Cc, unicode.Bidi_Control):
			shown = fmt.Appendf(shown, `\u%04x`, r)
		default:
			shown = append(shown, rest[:size]...)
		}
		rest, t.midLine = rest[size:], r != '\n'
	}
	t.partial = rest
	t.eraseProgress()
	if _, err := t.file.Write(shown); err != nil {
		return 0, err
	}
	return len(p), nil
}

func (s *screen) eraseProgress() {
	if s.progress != nil {
		fmt.Fprint(s.progress, eraseLine)
		s.progress = nil
	}
}

// showProgress keeps a line on standard error up to date until stop is called, if that is a terminal.
// Other output may come meanwhile. status is called from another goroutine, and must be short.
func showProgress(cmd *cobra.Command, status func() string) (stop func()) {
	t, ok := cmd.ErrOrStderr().(*terminal)
	if !ok || os.Getenv("TERM") == "dumb" {
		return func() {}
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	var timer *time.Timer
	began, stopped := time.Now(), false
	timer = time.AfterFunc(progressInterval, func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		if stopped {
			return
		}
		if !t.midLine {
			fmt.Fprintf(t.file, "%s%s (%s)", eraseLine, status(), human.FormatDuration(time.Since(began).Truncate(time.Second)))
			t.progress = t.file
		}
		timer.Reset(progressInterval)
	})
	return func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		stopped = true
		t.eraseProgress()
	}
}

// showActivity is showProgress for work that has nothing to count.
func showActivity(cmd *cobra.Command, activity string) (stop func()) {
	return showProgress(cmd, func() string { return activity })
}
