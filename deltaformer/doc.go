// Package deltaformer runs DeltaFormer on a CPU, forward and backward.
//
// It is causal softmax attention on values that the delta rule has corrected. For each token i
// of a sequence, and each head:
//
//	uᵢ = vᵢ - βᵢ·Σⱼ<ᵢ softmax(scale·qᵢ·kⱼ)·uⱼ
//	oᵢ = Σⱼ≤ᵢ softmax(scale·qᵢ·kⱼ)·uⱼ
//
// The first softmax is over the earlier tokens alone, and the first token's u is its v. Output
// heads that share a head of V each have their own u, as if V and Beta were repeated. With β above
// 1 and peaked softmaxes, u can grow without bound.
//
// Shapes, views, errors and guarantees are those of package softmax, but there is no cache: Q, K
// and V have the same tokens. The error for an illegal β wraps delta.ErrBeta. Since each u needs
// those before it, both passes give a worker one output head of one sequence at a time. They take
// 2V more floats of scratch for each token than those of package softmax.
package deltaformer
