//go:build race

package simd

import (
	"runtime"
	"unsafe"
)

// The race detector cannot see assembly, so kernels that touch a caller's
// memory report it.

func raceRead[E any](m matrix[E])  { report(m, runtime.RaceReadRange) }
func raceWrite[E any](m matrix[E]) { report(m, runtime.RaceWriteRange) }

func report[E any](m matrix[E], access func(unsafe.Pointer, int)) {
	for i := range m.Rows {
		access(unsafe.Pointer(m.at(i, 0)), m.Cols*int(unsafe.Sizeof(*m.p)))
	}
}
