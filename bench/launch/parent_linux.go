package launch

import "syscall"

// dieWithParent keeps a test that panics or times out from leaving a broker behind.
func dieWithParent() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
}
