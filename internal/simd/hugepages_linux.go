package simd

import (
	"syscall"
	"unsafe"
)

// AskForHugePages advises Linux to back data with huge pages, which Go's runtime does not ask for.
// It leaves less than 1 MB alone. It is only advice, so a refusal is ignored.
func AskForHugePages(data []byte) {
	const hugePage = 2 << 20
	const madvCollapse = 25 // Package syscall predates it.
	if len(data) < hugePage/2 {
		return
	}
	// A huge page must be advised as a whole. The range is widened to whole ones, or a model of many
	// small matrices would get few. The advice changes nothing that a neighbour in the heap can see.
	first := uintptr(unsafe.Pointer(&data[0]))
	start := first &^ (hugePage - 1)
	end := (first + uintptr(len(data)) + hugePage - 1) &^ (hugePage - 1)

	// The first advice serves fresh memory, and the second what the heap has used before.
	for _, advice := range []uintptr{syscall.MADV_HUGEPAGE, madvCollapse} {
		syscall.Syscall(syscall.SYS_MADVISE, start, end-start, advice)
	}
}
