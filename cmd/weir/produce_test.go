package main

import (
	"bytes"
	"fmt"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"golang.org/x/text/encoding/unicode"
)

func TestTextAsPeopleSaveIt(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	sent := 0
	for flags, text := range map[string]string{
		"-K : -Z": "é:a:b\nk:\n",
		"--json":  `{"key":"é","value":"a:b"}` + "\n" + `{"key":"k","value":null}` + "\n",
	} {
		windows := strings.ReplaceAll(text, "\n", "\r\n")
		utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(windows)
		r.check(err)
		for _, saved := range []string{text, windows, "\ufeff" + text, utf16, strings.TrimSpace(text), "\n" + strings.ReplaceAll(text, "\n", "\n \r\n")} {
			r.run(saved, append([]string{"produce", "t"}, strings.Fields(flags)...)...)
			got := r.run("", "consume", "t", "-o", fmt.Sprint(sent), "-e", "--json")
			if sent += 2; strings.Count(got, "\n") != 2 || !strings.Contains(got, `"key":"é","value":"a:b"`) || !strings.Contains(got, `"key":"k","value":null`) {
				t.Errorf("%s makes of %q:\n%s", flags, saved, got)
			}
		}
	}
	if err := <-r.start(strings.NewReader("a:1\rb:2\r"), io.Discard, "produce", "t", "-K", ":"); err == nil || !strings.Contains(err.Error(), `give -D '\r'`) {
		t.Errorf(`lines that end in \r alone give %v`, err)
	}
}

func TestJSONLinesCopyEveryByte(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.run("", "topic", "create", "from", "to", "-p", "3")
	r.run("\xff\xfe\x00\n\r\n", "produce", "from", "-D", "", "-k", "\xff", "-H", "\xfe=\xfd", "-H", "empty=", "-p", "2", "-z", "zstd")
	r.run("k\x01v\r\x00\x01\x00", "produce", "from", "-D", `\0`, "-K", `\x01`, "-p", "2")
	r.run("\n", "produce", "from", "-k", "gone", "-Z", "-p", "2")
	r.run(strings.Repeat("\xfflong", 1<<18), "produce", "from", "-k", strings.Repeat("k", 1000), "-p", "2")
	original := r.run("", "consume", "from", "-e", "--json")
	for _, want := range []string{
		`"key_base64":"/w==","value_base64":"//4ACg0K","headers":[{"key_base64":"/g==","value_base64":"/Q=="},{"key":"empty","value":""}]}`,
		`"key":"k","value":"v\r"`, `"key":"","value":""`, `"key":"gone","value":null`, `"partition":2,"offset":4`,
	} {
		if !strings.Contains(original, want) {
			t.Errorf("%.800s lacks %s", original, want)
		}
	}
	r.run(original, "produce", "to", "--json")
	if got := r.run("", "consume", "to", "-e", "--json"); got != strings.ReplaceAll(original, `"topic":"from"`, `"topic":"to"`) {
		t.Errorf("got %.800s\nfor %.800s", got, original)
	}
}

func TestLinesAreTheSameHoweverTheyAreRead(t *testing.T) {
	read := func(in io.Reader) (lines []string, _ error) {
		err := (&inputFormat{delimiter: []byte("ab")}).eachLine(in, func(_ int64, line []byte) error {
			lines = append(lines, string(line))
			return nil
		})
		return lines, err
	}
	if got, err := read(iotest.OneByteReader(strings.NewReader("1aabab2bab3a"))); strings.Join(got, ",") != "1a,,2b,3a" || err != nil {
		t.Errorf("got %q, %v", got, err)
	}
	broken := iotest.DataErrReader(io.MultiReader(strings.NewReader("1abcut sh"), iotest.ErrReader(iotest.ErrTimeout)))
	if got, err := read(iotest.OneByteReader(broken)); strings.Join(got, ",") != "1" || err == nil {
		t.Errorf("a read that fails gives %q, %v", got, err)
	}
}

func TestLinesKeepEveryByte(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	long := strings.Repeat("x", 1048588-batchOverhead) + "\n" + strings.Repeat("fits once compressed ", 100_000)
	input := "\ufeffa\r\n\n\n \t\n\x00\xff\n" + long + "\n" + strings.Repeat("many short lines\n", 70_000) + "no newline"
	r.run(input, "produce", "t")
	if got := r.run("", "consume", "t", "-e"); got != input+"\n" {
		t.Errorf("got %d bytes back that differ from the %d sent", len(got), len(input)+1)
	}
	if got := r.run("", "consume", "t", "-n", "5", "--json"); !strings.Contains(got, `"value_base64":"AP8="`) {
		t.Errorf("bytes that are not UTF-8 came out as %s", got)
	}
}

func TestEndlessLineIsRefused(t *testing.T) {
	t.Parallel()
	input := io.MultiReader(strings.NewReader("short\n"), bytes.NewReader(make([]byte, maxLineBytes+1)))
	err := new(inputFormat).eachLine(input, func(int64, []byte) error { return nil })
	if err == nil || !strings.Contains(err.Error(), "line 2 is over") {
		t.Errorf("got %v", err)
	}
}

func TestTypedLinesArriveAtOnce(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	typeLine, _ := r.typist()
	want, consumed := r.watch("consume", "t", "-n", "2")
	for _, line := range []string{"one\n", "two\n"} {
		typeLine(line)
		want(line)
	}
	r.check(<-consumed)
}

func TestProduceFailsWhenTheBrokerGoes(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	typeLine, produced := r.typist("--timeout", "2s")
	typeLine("kept\n")
	r.run("", "consume", "t", "-n", "1")
	r.check(r.stop())
	typeLine("lost\n")
	if err := <-produced; err == nil || !strings.Contains(err.Error(), "was not acknowledged") {
		t.Errorf("got %v", err)
	}
}
