// Package textfile reads text as editors save it.
package textfile

import (
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Read returns a file's text with no byte order mark, and with \n for CRLF.
func Read(path string) (string, error) {
	raw, err := os.ReadFile(path)
	if err != nil {
		return "", err
	}
	text, _, err := transform.String(unicode.BOMOverride(transform.Nop), string(raw))
	if err != nil {
		return "", fmt.Errorf("%s: %w", path, err)
	}
	return strings.ReplaceAll(text, "\r\n", "\n"), nil
}

// ReadLine is Read for a file of one line, such as a password. It drops the newlines at the end.
func ReadLine(path string) (string, error) {
	text, err := Read(path)
	if text = strings.TrimRight(text, "\n"); err == nil && (text == "" || strings.Contains(text, "\n")) {
		return "", fmt.Errorf("%s must hold one line", path)
	}
	return text, err
}

// NewReader drops a stream's byte order mark, and decodes the UTF-16 that one may announce. Line ends stay as they are.
func NewReader(r io.Reader) io.Reader {
	return transform.NewReader(r, unicode.BOMOverride(transform.Nop))
}
