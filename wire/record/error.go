package record

import (
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"
)

// ErrBudget says that Admit needs more (de)compression work than its caller can afford. It
// is no verdict on the batch: call again where there is time.
var ErrBudget = errors.New("the batch needs more compression work than the budget allows")

// MaxRecordErrors is the most records that one Error names.
const MaxRecordErrors = 100

// Error is the refusal of a batch, in the terms of a Produce response.
type Error struct {
	Code    *kerr.Error
	Message string
	// Records names the first records that break the topic's rules, if that is the cause.
	Records []RecordError
}

// RecordError says what is wrong with the record at one position of a batch.
type RecordError struct {
	Index   int32
	Message string
}

func (e *Error) Error() string { return e.Message }

// Unwrap returns the protocol's code.
func (e *Error) Unwrap() error { return e.Code }

func refuse(code *kerr.Error, format string, args ...any) error {
	return &Error{Code: code, Message: fmt.Sprintf(format, args...)}
}
