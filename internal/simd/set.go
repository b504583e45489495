// Package simd holds the vector kernels that everything else is built on. They are methods of a
// [Set], which stands for one instruction set.
//
// A kernel works on a [Mat], which is a window on float32 rows. A [View] is a matrix in a caller's
// memory, with any element type and strides, whose rows are loaded into a Mat and stored from one.
// [Weights] are the right factor of a projection, packed once.
//
// Kernels do not check their operands: callers do. A kernel has a plain Go form, whose name ends in
// Go and which is its specification, and assembly forms that asmgen generates from one description.
// The arithmetic kernels flush results that would be subnormal to zero when they run as assembly,
// and restore the floating-point mode before they return.
//
// The bits of a result depend on the instruction set, but not on where in a matrix the element
// lies, so callers may split work by columns freely.
package simd

import (
	"runtime"

	"golang.org/x/sys/cpu"
)

//go:generate go run ./asmgen

// A Set is one implementation of the kernels, which are its methods. The zero value
// is none of the sets below, and stands for a choice that has not been made.
type Set int

// The instruction sets.
const (
	Go Set = iota + 1
	AVX2
	AVX512
	NEON
)

var sets = [...]struct {
	name  string
	lanes int   // How many float32 values a vector holds.
	round int64 // About how many multiply-adds the matrix product does between two prefetches.
}{
	Go:     {name: "Go", lanes: 1, round: 1},
	AVX2:   {name: "AVX2", lanes: 8, round: 384},
	AVX512: {name: "AVX-512", lanes: 16, round: 1024},
	NEON:   {name: "NEON", lanes: 4, round: 384},
}

// String returns the set's usual name.
func (set Set) String() string { return sets[set].name }

// Available lists the sets that this build can run on this machine, fastest first.
func Available() []Set {
	x := &cpu.X86
	hasAVX2 := assembly && runtime.GOARCH == "amd64" && x.HasAVX2 && x.HasFMA && x.HasF16C
	hasAVX512 := hasAVX2 && x.HasAVX512F && x.HasAVX512DQ && x.HasAVX512VL && x.HasAVX512BW
	var found []Set
	if hasAVX512 {
		found = append(found, AVX512)
	}
	if hasAVX2 {
		found = append(found, AVX2)
	}
	if assembly && runtime.GOARCH == "arm64" {
		found = append(found, NEON)
	}
	return append(found, Go)
}

// Fastest returns the first of the [Available] sets. The public packages run on it.
func Fastest() Set { return fastest }

var fastest = Available()[0]
