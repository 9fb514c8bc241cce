// Package refusal pairs a Kafka error code with a message that says what was wrong.
package refusal

import (
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"
)

type refusal struct {
	code    *kerr.Error
	message string
}

// New returns an error that reads as the formatted message and unwraps to code.
func New(code *kerr.Error, format string, args ...any) error {
	return &refusal{code, fmt.Sprintf(format, args...)}
}

func (r *refusal) Error() string { return r.message }
func (r *refusal) Unwrap() error { return r.code }
