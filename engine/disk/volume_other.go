//go:build !linux

package disk

import "errors"

// OpenVolume implements FS. Only Linux has a sync of a volume that waits and reports errors.
func (OS) OpenVolume(string) (Volume, error) { return nil, errors.ErrUnsupported }
