// Command asmgen writes the assembly of package simd, and the Go that picks among it, into
// the current directory.
//
// # From a description to assembly
//
// A kernel is a row of the table in kernels.go: a name, a Go signature and a description. The
// description is an ordinary Go function that receives an [asm] and calls its methods, and each
// call appends instructions. It runs once for every [target], which is how one description
// becomes AVX-512, AVX2 and NEON code. This one sets dst = x² for two float32 matrices:
//
//	func square(a *asm) {
//		a.prepareTail("dst", f32)
//		dst, src := a.walk("dst", f32), a.walk("x", f32)
//		a.eachRow("dst", []walker{dst, src}, func() {
//			a.eachVector(func(s strip, v int) {
//				x := a.loaded(a.in(src.row, s, v, f32), s)
//				a.do(multiply, x, x, x)
//				a.store(a.in(dst.row, s, v, f32), x, f32, s.extent)
//			})
//		})
//	}
//
// There are two kinds of loop. A Go for statement runs in the generator, so it unrolls. A method
// that takes a function, such as eachRow, emits a loop that runs in the kernel, and calls the
// function to emit that loop's body.
//
// A description names the kernel's arguments as strings. "x" is an argument, and "x_Rows" is a
// field of one, as Go's assembler spells it.
//
// Registers are handed out like a stack, and never spilled. [asm.gpr] and [asm.vec] take the next
// one, and [asm.scope] gives them back. The generator panics if a description needs too many.
//
// A kernel that is faster with a CPU feature beyond its instruction set's lists an [extension]: a
// second description, which may emit that feature's instructions itself.
//
// # Files
//
//   - isa.go lists the instructions that a description may use, and amd64.go, avx2.go,
//     avx512.go and neon.go spell them for each target.
//   - asm.go has the arguments and the registers, loop.go the loops, address.go the ways
//     to walk over a matrix, scalar.go the words that multiply whole vectors, and reduce.go
//     the sums across lanes.
//   - registertile.go and triangle.go have the register tiles that the matrix products and the
//     triangular ones are built from. In this package a tile is always one of registers.
//   - main.go assembles the table, and dispatch.go writes the Go that calls the result.
//   - Every other file describes a family of kernels.
package main
