package meta

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const backupFormat = 1

// A backupFile is a snapshot as JSON. Its checksum covers the nodes and not their spelling, so the
// file survives a change of line ends, indentation or Unicode encoding.
type backupFile struct {
	Format int          `json:"weir_backup"`
	Nodes  []backupNode `json:"nodes"`
	SHA256 string       `json:"sha256"`
}

type backupNode struct {
	Path  string `json:"path"`
	Text  string `json:"text,omitempty"`
	Bytes []byte `json:"base64,omitempty"` // in place of Text, for data that is not UTF-8
}

// WriteBackup writes the snapshot for ReadBackup.
func (s *Snapshot) WriteBackup(w io.Writer) error {
	file := backupFile{Format: backupFormat, SHA256: s.nodes.checksum()}
	for _, p := range slices.Sorted(maps.Keys(s.nodes)) {
		if data := s.nodes[p]; utf8.Valid(data) {
			file.Nodes = append(file.Nodes, backupNode{Path: p, Text: string(data)})
		} else {
			file.Nodes = append(file.Nodes, backupNode{Path: p, Bytes: data})
		}
	}
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", " ")
	return encoder.Encode(file)
}

// ReadBackup returns exactly the snapshot that was written, or says what has happened to the file.
func ReadBackup(ctx context.Context, r io.Reader) (*Snapshot, error) {
	decoder := json.NewDecoder(transform.NewReader(r, unicode.BOMOverride(transform.Nop)))
	var file backupFile
	// A newer format may not fit the type, but Decode still fills in the fields that do.
	err := decoder.Decode(&file)
	syntax, malformed := errors.AsType[*json.SyntaxError](err)
	_, mistyped := errors.AsType[*json.UnmarshalTypeError](err)
	switch {
	case file.Format > backupFormat:
		return nil, fmt.Errorf("the backup has format %d: %w", file.Format, ErrNewerFormat)
	case errors.Is(err, io.EOF):
		return nil, errors.New("the backup is empty")
	case errors.Is(err, io.ErrUnexpectedEOF):
		return nil, errors.New("the backup is cut short")
	case malformed:
		return nil, fmt.Errorf("the backup is damaged, or is not one: %w at byte %d", err, syntax.Offset)
	case file.Format < 1 && (err == nil || mistyped):
		return nil, errors.New(`the file has no "weir_backup", so weir cluster backup did not write it`)
	case err != nil:
		return nil, fmt.Errorf("the backup cannot be read: %w", err)
	}
	if _, err := decoder.Token(); !errors.Is(err, io.EOF) {
		return nil, errors.New("the backup has something after its end")
	}
	nodes := nodeMap{}
	for _, node := range file.Nodes {
		nodes[node.Path] = append(node.Bytes, node.Text...)
	}
	if nodes.checksum() != file.SHA256 {
		return nil, errors.New("the backup fails its checksum: it has been edited or damaged")
	}
	return newSnapshot(ctx, nodes)
}

func (m nodeMap) checksum() string {
	sum := sha256.New()
	for _, p := range slices.Sorted(maps.Keys(m)) {
		fmt.Fprintf(sum, "%d %s %d %s\n", len(p), p, len(m[p]), m[p])
	}
	return fmt.Sprintf("%x", sum.Sum(nil))
}
