//go:build !linux

package floor

import "errors"

// Start would serve on a free loopback port.
func Start(Options) (addr string, failed <-chan error, err error) {
	return "", nil, errors.New("the floor is measured on Linux only")
}
