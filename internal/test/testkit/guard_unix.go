//go:build unix

package testkit

import (
	"os"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

// Guarded returns n elements between two pages that fault when touched. They lie
// against the page after them if atEnd, and against the one before otherwise.
func Guarded[E any](t testing.TB, n int, atEnd bool) []E {
	t.Helper()
	page, size := os.Getpagesize(), n*int(unsafe.Sizeof(*new(E)))
	inner := (size/page + 1) * page
	memory, err := unix.Mmap(-1, 0, inner+2*page, unix.PROT_NONE, unix.MAP_ANON|unix.MAP_PRIVATE)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, unix.Munmap(memory)) })
	require.NoError(t, unix.Mprotect(memory[page:page+inner], unix.PROT_READ|unix.PROT_WRITE))
	start := page
	if atEnd {
		start += inner - size
	}
	return unsafe.Slice((*E)(unsafe.Pointer(&memory[start])), n)
}
