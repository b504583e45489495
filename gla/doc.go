// Package gla runs gated linear attention on a CPU, forward and backward.
//
// # The operator
//
// Each sequence and head has a state S of shape [K,V]. For each token t:
//
//	Sₜ = diag(exp(γ + gₜ))·Sₜ₋₁ + kₜvₜᵀ
//	oₜ = scale·Sₜᵀqₜ
//
// γ and g are gates, which are the logarithms of decays. Gamma (γ) alone gives Lightning
// attention and RetNet, a G with one gate for each token gives Mamba-2, and a G with one
// for each of a key's K channels gives GLA. A gate lies in [-Inf, 0]. -Inf forgets the
// state exactly, and its gradient is 0.
//
// Packages delta, dplr, oja, gsa, softmax and deltaformer have the other operators. They
// follow the rest of this comment, except where their own say otherwise.
//
// # Shapes
//
// [Inputs] lists the shapes. A batch has B rows of T tokens, which make N sequences.
// Q has Hq heads, K has Hk, and V has one for each of a sequence's H states. Hk must
// divide H, and one of Hq and H must divide the other. Groups are contiguous:
// six states read two key heads as 0, 0, 0, 1, 1, 1. A shared head's gradient is
// the sum over its group.
//
// B and T may be 0. The widths K and V and the head counts run from 1 to 65,536. One
// state has at most 2²⁶ elements, all the states together at most 2³¹, and O at most 2⁴⁰.
// With a 32-bit int the last two limits are just under 2²⁷. The pool of [Serve] may
// have any size.
//
// # Views and aliasing
//
// Any view can be an input or a destination, and is fastest if its last axis is
// contiguous. Inputs may share memory. A destination must have no element in
// common with another argument, except that dst.State may be in.State itself.
// Interleaved slices of one buffer have no element in common, and so are allowed.
//
// # Guarantees
//
// Every argument is checked before anything is written, and no input panics.
//
// For any legal gates, each head of each float32 result is within a relative L2
// error of 1e-5 of package ref's. Gamma's gradient is within 1e-4 of the larger of
// its own size and the norm of its terms. A 16-bit result is the float32 one,
// rounded once. docs/numerics.md has the measured errors, and the limits: heads that
// cancel by chance, thousands of equal writes, and products outside float32's range.
//
// The bits of a sequence's results depend on its own inputs, the chunk size and
// the instruction set, but not on Workers, on strides or on the rest of the batch.
//
// A NaN or Inf in Q, K or V reaches only its own sequence, and the heads that read
// it or share a gradient with those. Whatever it makes non-finite in package ref
// is non-finite here too. It can also spread to the other tokens of its tile of
// 16, so up to 15 tokens back in O, and over the whole sequence in the gates'
// gradients.
//
// Workers share a head if there are too few heads for them: the forward pass by the state's
// columns, and the backward pass by stretches of some hundreds of tokens.
//
// Any number of goroutines may call at once. A call keeps no reference to its
// arguments, and leaves no goroutine or changed floating-point mode behind.
package gla
