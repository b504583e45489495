// Package softmax runs causal softmax attention on a CPU, forward and backward.
//
// # The operator
//
// For each token i of a sequence, and each head:
//
//	oᵢ = Σⱼ≤ᵢ softmax(scale·qᵢ·kⱼ)·vⱼ
//
// K and V may have more tokens than Q. The queries then belong to the last tokens, and the
// earlier ones are a cache. With T = 1 that is a decoding step.
//
// Groups of heads, limits, views, aliasing and errors are those of package gla. Grouped-query
// attention has Hq a multiple of H, and Hk = H.
//
// # Memory and workers
//
// No T×T matrix is made. The forward pass takes scratch of a fixed size for each worker. It
// spreads a step on a long cache over all the workers, however few heads there are, and then also
// keeps a partial output for every 512 keys. The backward pass gives a worker one output head of
// one sequence at a time, and takes about 512 + 3K + 2V floats of scratch for each of that
// sequence's keys.
//
// # Guarantees
//
// Every argument is checked before anything is written, and no input panics.
//
// Each head of each float32 result is within a relative L2 error of 1e-5 of package ref's.
// A 16-bit result is the float32 one, rounded once. No finite Q, K and Scale overflow the scores:
// where those are large, the ones that carry weight are computed in float64, which is slower.
// docs/numerics.md has the limits.
//
// The bits of a sequence's results depend on its own inputs and the instruction set, but not on
// Workers, on strides or on the rest of the batch. A token's output also has the same bits whether
// it comes from a whole sequence, or from a step on a cache.
//
// A NaN or Inf reaches only its own sequence, and the heads that read it or share a gradient with
// those. Within them it reaches only what depends on it, so never the output of an earlier token.
// Whatever it makes non-finite in package ref is non-finite here too.
//
// Any number of goroutines may call at once. A call keeps no reference to its arguments, and
// leaves no goroutine or changed floating-point mode behind.
package softmax
