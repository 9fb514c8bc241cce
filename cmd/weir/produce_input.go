package main

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir-mq/weir/internal/jsonrecord"
	"github.com/weir-mq/weir/internal/textfile"
)

const readBytes = 256 << 10

// An inputFormat says how produce's input becomes records.
type inputFormat struct {
	delimiter    []byte // nil for lines; empty for all of the input
	keyDelimiter []byte
	key          []byte
	headers      []kgo.RecordHeader
	partition    int32
	tombstones   bool
	json         bool
	repartition  bool
}

func newInputFormat(cmd *cobra.Command) *inputFormat {
	f, flags := &inputFormat{partition: anyPartition}, cmd.Flags()
	flags.VarP(flagOf(&f.key, "key", "", func(key string) ([]byte, error) { return []byte(key), nil }), "key", "k", "Give every record this key")
	flags.VarP(flagOf(&f.keyDelimiter, "text", "", parseKeyDelimiter), "key-delimiter", "K", `Split each line at the first of this, such as : or '\t', into key and value`)
	flags.VarP(flagOf(&f.delimiter, "text", "", unescape), "delimiter", "D", `End records with this, such as '\r\n' or '\0', in place of \n; with '' all input is one record`)
	flags.VarP(&parsedFlag{kind: "key=value", parse: f.addHeader}, "header", "H", "Give every record this header; may be repeated")
	flags.VarP(flagOf(&f.partition, "number", "", parsePartition), "partition", "p", "Send to this partition, whatever the key")
	flags.BoolVarP(&f.tombstones, "tombstones", "Z", false, "Send an empty value as null, which deletes its key from a compacted topic")
	flags.BoolVar(&f.json, "json", false, "Read JSON Lines, as weir consume --json prints them")
	flags.BoolVar(&f.repartition, "repartition", false, "With --json, let keys choose partitions, whatever the input names")
	cmd.MarkFlagsMutuallyExclusive("json", "key", "key-delimiter")
	cmd.MarkFlagsMutuallyExclusive("json", "tombstones")
	cmd.MarkFlagsMutuallyExclusive("partition", "repartition")
	return f
}

// unescape reads the escapes of a Go string, and \0.
func unescape(text string) ([]byte, error) {
	if text == `\0` {
		return []byte{0}, nil
	} else if !strings.Contains(text, `\`) {
		return []byte(text), nil
	}
	plain, err := strconv.Unquote(`"` + strings.ReplaceAll(text, `"`, `\"`) + `"`)
	if err != nil {
		return nil, errors.New(`the escapes are \t, \n, \r, \\ and \xNN`)
	}
	return []byte(plain), nil
}

func parseKeyDelimiter(text string) ([]byte, error) {
	if text == "" {
		return nil, errors.New("it must not be empty")
	}
	return unescape(text)
}

func (f *inputFormat) addHeader(pair string) error {
	key, value, ok := strings.Cut(pair, "=")
	if !ok {
		return errors.New("write key=value")
	}
	f.headers = append(f.headers, kgo.RecordHeader{Key: key, Value: []byte(value)})
	return nil
}

// eachLine calls send with each line that stands for a record, until that fails. A line is valid only during the call.
func (f *inputFormat) eachLine(in io.Reader, send func(number int64, line []byte) error) error {
	structured, delimiter := f.json || f.keyDelimiter != nil, f.delimiter
	// Left in place, a byte-order mark would change the first key, and a \r would undo every tombstone.
	text := delimiter == nil && (structured || f.tombstones)
	if text {
		in = textfile.NewReader(bufio.NewReaderSize(in, readBytes))
	}
	if delimiter == nil {
		delimiter = []byte{'\n'}
	}
	lines := bufio.NewScanner(in)
	lines.Buffer(make([]byte, readBytes), maxLineBytes+max(len(delimiter), 1))
	lines.Split(splitAt(delimiter))
	number := int64(1)
	for ; lines.Scan() && lines.Err() == nil; number++ { // after a failed read, the last line may be cut short
		line := lines.Bytes()
		if text {
			if line = bytes.TrimSuffix(line, []byte{'\r'}); !f.json && bytes.IndexByte(line, '\r') >= 0 {
				return fmt.Errorf(`line %d has a \r inside: give -D '\r' if that ends records, or -D '\n' to keep it`, number)
			}
		}
		if structured && len(bytes.TrimSpace(line)) == 0 {
			continue
		}
		if err := send(number, line); err != nil {
			return err
		}
	}
	switch err := lines.Err(); {
	case errors.Is(err, bufio.ErrTooLong):
		return fmt.Errorf("line %d is over %d bytes, the most that weir produce sends: split it", number, maxLineBytes)
	case err != nil:
		return fmt.Errorf("reading line %d: %w", number, err)
	}
	return nil
}

// splitAt looks at each byte once, however many reads a line takes. The last line needs no delimiter.
func splitAt(delimiter []byte) bufio.SplitFunc {
	searched := 0
	return func(data []byte, atEOF bool) (int, []byte, error) {
		if i := bytes.Index(data[searched:], delimiter); i >= 0 && len(delimiter) > 0 {
			end := searched + i
			searched = 0
			return end + len(delimiter), data[:end], nil
		}
		if atEOF && len(data) > 0 {
			searched = 0
			return len(data), data, nil
		}
		searched = max(len(data)-len(delimiter), 0)
		return 0, nil, nil
	}
}

// parse fills in a record, which may then refer to the line.
func (f *inputFormat) parse(line []byte, r *kgo.Record) error {
	r.Key, r.Value, r.Headers, r.Partition = f.key, line, f.headers, f.partition
	if f.json {
		return f.parseJSON(line, r)
	}
	if f.keyDelimiter != nil {
		var found bool
		if r.Key, r.Value, found = bytes.Cut(line, f.keyDelimiter); !found {
			return fmt.Errorf("it has no %q to end its key", f.keyDelimiter)
		}
	}
	if f.tombstones && len(r.Value) == 0 {
		r.Value = nil
	}
	return nil
}

func (f *inputFormat) parseJSON(line []byte, r *kgo.Record) error {
	var given jsonrecord.Record
	if err := given.UnmarshalJSON(line); err != nil {
		return fmt.Errorf(`%w. With --json each line is one object such as {"key":"k","value":"v"}; without it, lines are sent as they are`, err)
	}
	r.Key, r.Value, r.Headers = given.Key, given.Value, nil
	for _, h := range given.Headers {
		r.Headers = append(r.Headers, kgo.RecordHeader(h))
	}
	r.Headers = append(r.Headers, f.headers...)
	if given.Timestamp >= 0 {
		r.Timestamp = time.UnixMilli(given.Timestamp)
	}
	if given.Partition >= 0 && f.partition == anyPartition && !f.repartition {
		r.Partition = given.Partition
	}
	return nil
}
