//go:build !linux

package compare

func preferHugePages([]byte) {}
