// Package stack spares a short-lived goroutine the cost of growing its stack step by step.
package stack

import "runtime"

// Grow makes the caller's stack deep enough for a request. The runtime doubles a stack by walking
// and copying all its frames, which is cheap only while there are few.
//
//go:noinline
func Grow() {
	var frame [10 << 10]byte
	runtime.KeepAlive(&frame)
}
