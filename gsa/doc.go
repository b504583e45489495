// Package gsa runs gated slot attention (GSA), and attention with bounded-memory control (ABC),
// on a CPU, forward and backward.
//
// # GSA
//
// Each sequence and head has M slots. A slot holds a key, which is a row of A, and a value, which
// is a row of B. Each token t adds a share s of its own key and value to every slot, and its query
// then attends to the slots with a softmax. With D = diag(exp(gₜ)):
//
//	Aₜ = D·Aₜ₋₁ + sₜkₜᵀ
//	Bₜ = D·Bₜ₋₁ + sₜvₜᵀ
//	oₜ = Bₜᵀ·softmax(scale·Aₜqₜ)
//
// The state is the one matrix [A B], of shape [M,K+V]. Models take s = 1 - exp(g), which keeps
// each slot a weighted mean.
//
// # ABC
//
// In ABC each slot is the mean of all tokens so far, weighted by a softmax over time of that slot's
// logits x. That is GSA with
//
//	zₜ = log Σⱼ≤ₜ exp(xⱼ)        sₜ = exp(xₜ - zₜ)        gₜ = zₜ₋₁ - zₜ
//
// Its functions have ABC in front of their names. A logit may have any finite size. One of -Inf
// leaves its slot as it was, and NaN or +Inf is an error that wraps [gla.ErrGate].
//
// To go on from one call to the next, ABC's state has two more columns, so its shape is [M,K+V+2].
// They hold the largest logit so far, and Σ exp(x - largest). A slot whose sum is not positive is
// empty, and its next token replaces it. So a state of zeros is the start of a sequence. Queries
// attend to an empty slot as to any other, with the key and the value that its row holds.
//
// # Guarantees
//
// Shapes, groups of heads, views, aliasing and guarantees are those of package gla, and M runs
// from 1 to 65,536. Workers do not share a head. There are three more limits on accuracy, which
// docs/numerics.md measures:
//
//   - A softmax turns the rounding error of a score into a relative error of its weight. So the
//     results are within 1e-5 while the deviation of the scores scale·Aq is at most 20, and their
//     errors grow in proportion beyond that.
//   - If all the slots nearly coincide, the gradients at Q and K nearly vanish, and are accurate
//     only beside the other gradients. With s = 1 - exp(g), that begins when all gates are below -4.
//   - The same holds for the gradient at ABC's logits, if those lie a hundred or more apart.
//
// ABC's scratch grows with T. It keeps s and g for the whole call, each a float32 tensor in the
// shape of the logits, and in the backward pass their gradients too.
package gsa
