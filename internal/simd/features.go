package simd

import (
	"runtime"

	"golang.org/x/sys/cpu"
)

// Features is a set of CPU features beyond those that a [Set] needs. A few kernels have a faster
// form for one of them.
type Features uint

// The features.
const (
	VNNI       Features = 1 << iota // AVX512-VNNI, a dot product of bytes.
	DotBF16                         // AVX512-BF16, a dot product of bfloat16 values.
	DotInt8                         // NEON's dot product of bytes.
	MatrixInt8                      // NEON's product of small matrices of bytes, I8MM.

	// These belong to some weights and not to the CPU. Without VNNI, x86 sums products in 16 bits: all those of
	// a group if its levels are small enough, and otherwise those of a strand. See [strandRounding].
	shortSums
	strandSums
)

// Has reports whether f includes a feature.
func (f Features) Has(feature Features) bool { return f&feature != 0 }

// Features returns those that this machine has for the set.
func (set Set) Features() Features {
	var found Features
	if set == AVX512 && cpu.X86.HasAVX512VNNI {
		found |= VNNI
	}
	if set == AVX512 && cpu.X86.HasAVX512BF16 {
		found |= DotBF16
	}
	if set == NEON && cpu.ARM64.HasASIMDDP {
		found |= DotInt8
	}
	// Apple's M2 and M4 multiply no faster with the matrix instruction than with the dot product,
	// so the shuffles around it would be a loss.
	madeByApple := runtime.GOOS == "darwin" || runtime.GOOS == "ios"
	if set == NEON && cpu.ARM64.HasI8MM && !madeByApple {
		found |= MatrixInt8
	}
	return found
}

// FastBFloat16 reports whether the set multiplies faster in bfloat16 than in float32. Intel's cores
// have the instruction, but take longer over it than over the two multiply-adds that it replaces.
func (set Set) FastBFloat16() bool { return set.Features().Has(DotBF16) && !madeByIntel }
