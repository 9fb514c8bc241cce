//go:build !linux

package bench

import (
	"errors"
	"fmt"
)

func uncache(string) error {
	return fmt.Errorf("only Linux takes a file out of the page cache: %w", errors.ErrUnsupported)
}
