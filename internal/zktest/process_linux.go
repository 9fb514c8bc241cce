package zktest

import "syscall"

// diesWithParent keeps a test that panics or times out from leaving its server behind.
func diesWithParent() *syscall.SysProcAttr { return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL} }
