package engine

import (
	"errors"
	"fmt"
	"io/fs"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weir-mq/weir/internal/refusal"
)

var (
	// ErrWouldBlock says that the call has to wait for the disk, which it was not allowed to.
	ErrWouldBlock = errors.New("the call would wait for the disk")
	// ErrOutOfRange says that an offset lies before the log's start or past its end.
	ErrOutOfRange = refusal.New(kerr.OffsetOutOfRange, "the offset is outside the log")
	// ErrRemoved says that the log has been removed from its store.
	ErrRemoved = refusal.New(kerr.NotLeaderForPartition, "the partition has been removed from this broker")
	// ErrClosed says that the store has been closed.
	ErrClosed = refusal.New(kerr.NotLeaderForPartition, "the broker is stopping")
)

var (
	errMissing = errors.New("the file is missing")
	errShrunk  = errors.New("the file ends before what was synced")
)

// DamageError reports stored bytes that are not what was written.
type DamageError struct {
	Path     string
	Position int64
	Cause    error
}

func (e *DamageError) Error() string {
	return fmt.Sprintf("%s is damaged at byte %d: %v", e.Path, e.Position, e.Cause)
}

func (e *DamageError) Unwrap() error { return e.Cause }

func damage(path string, position int64, format string, args ...any) error {
	return &DamageError{path, position, fmt.Errorf(format, args...)}
}

// missingAsDamage turns the failure to find a file that has to be there into damage.
func missingAsDamage(path string, err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return &DamageError{path, 0, errMissing}
	}
	return err
}

func unlessMissing(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

func isDamage(err error) bool {
	_, ok := errors.AsType[*DamageError](err)
	return ok
}
