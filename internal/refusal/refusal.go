// Package refusal pairs a Kafka error code with a message that says what was wrong.
package refusal

import (
	"errors"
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

// Code returns the protocol's code for err, which is 0 for nil.
func Code(err error) int16 {
	if err == nil {
		return 0
	}
	if coded, ok := errors.AsType[*kerr.Error](err); ok {
		return coded.Code
	}
	return kerr.UnknownServerError.Code
}
