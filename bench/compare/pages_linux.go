package compare

import "golang.org/x/sys/unix"

// preferHugePages has the memory come from the large free blocks that the page cache also draws
// on. Small pages come from the scraps between them.
func preferHugePages(memory []byte) {
	_ = unix.Madvise(memory, unix.MADV_HUGEPAGE) // a kernel without them has no such blocks either
}
