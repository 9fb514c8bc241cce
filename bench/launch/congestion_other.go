//go:build !linux

package launch

import (
	"errors"
	"fmt"
)

// SetCongestion fails: only Linux lets a socket choose its congestion control.
func (b *Broker) SetCongestion(string) (previous string, err error) {
	return "", fmt.Errorf("choose a congestion control: %w", errors.ErrUnsupported)
}
