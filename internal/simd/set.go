// Package simd holds the vector kernels that everything else is built on.
//
// Kernels do not check their operands: callers do. Each has a plain Go form,
// which is its specification, and assembly forms that asmgen generates from
// one description. The arithmetic kernels flush results that would be
// subnormal to zero when they run as assembly, and restore the floating-point
// mode before they return.
//
// The bits of a result depend on the instruction set, but not on where in a
// matrix the element lies, so callers may split work by columns freely.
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
	lanes int
	round int64 // about how many multiply-adds the matrix product does between prefetches
}{Go: {"Go", 1, 1}, AVX2: {"AVX2", 8, 384}, AVX512: {"AVX-512", 16, 1024}, NEON: {"NEON", 4, 384}}

// String returns the set's usual name.
func (s Set) String() string { return sets[s].name }

// Available lists the sets that this build can run on this machine, fastest first.
func Available() []Set {
	var found []Set
	if x := &cpu.X86; assembly && runtime.GOARCH == "amd64" && x.HasAVX2 && x.HasFMA && x.HasF16C {
		if x.HasAVX512F && x.HasAVX512DQ && x.HasAVX512VL && x.HasAVX512BW {
			found = append(found, AVX512)
		}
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
