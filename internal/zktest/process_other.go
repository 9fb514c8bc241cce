//go:build !linux

package zktest

import "syscall"

// diesWithParent asks for nothing: only Linux can end a process along with its parent.
func diesWithParent() *syscall.SysProcAttr { return nil }
