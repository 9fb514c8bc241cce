package main

import (
	"errors"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/weir-mq/weir/internal/human"
)

// A parsedFlag is a flag with a parser of ours, so that a bad value is refused before anything runs.
type parsedFlag struct {
	kind, text string
	parse      func(string) error
}

func (f *parsedFlag) Type() string   { return f.kind }
func (f *parsedFlag) String() string { return f.text }

func (f *parsedFlag) Set(text string) error {
	f.text = text
	return f.parse(text)
}

// flagOf returns a flag that stores what parse makes of its text. Help shows shown as its default.
func flagOf[T any](into *T, kind, shown string, parse func(string) (T, error)) pflag.Value {
	return &parsedFlag{kind, shown, func(text string) (err error) {
		*into, err = parse(text)
		return err
	}}
}

// sizeFlag takes bytes as people type them.
func sizeFlag[N int | int64](into *N, byDefault N) pflag.Value {
	shown := ""
	if *into = byDefault; byDefault != 0 {
		shown = human.FormatSize(int64(byDefault))
	}
	return flagOf(into, "size", shown, func(text string) (N, error) {
		n, err := human.ParseSize(text)
		return N(n), err
	})
}

func durationFlag(into *time.Duration, byDefault time.Duration) pflag.Value {
	*into = byDefault
	return flagOf(into, "duration", human.FormatDuration(byDefault), human.ParseDuration)
}

// partitionsFlag takes partitions with commas between them, and may be repeated.
func partitionsFlag(into *[]int32) pflag.Value {
	return &parsedFlag{kind: "numbers", parse: func(list string) error {
		for text := range strings.SplitSeq(list, ",") {
			partition, err := parsePartition(text)
			if err != nil {
				return err
			}
			*into = append(*into, partition)
		}
		return nil
	}}
}

func parsePartition(text string) (int32, error) {
	n, err := strconv.ParseUint(text, 10, 31)
	if err != nil {
		return 0, errors.New("partitions are numbered from 0")
	}
	return int32(n), nil
}
