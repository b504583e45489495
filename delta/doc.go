// Package delta runs the gated delta rule on a CPU, forward and backward.
//
// Each sequence and head has a state S of shape [K,V]. For each token t:
//
//	S′ = diag(exp(gₜ))·Sₜ₋₁
//	uₜ = βₜ(vₜ - S′ᵀkₜ)
//	Sₜ = S′ + kₜuₜᵀ
//	oₜ = scale·Sₜᵀqₜ
//
// With no gate this is DeltaNet. One gate for each token gives Gated DeltaNet, as in
// Qwen3-Next, Qwen3.5 and OLMo Hybrid, and one for each key gives KDA, as in Kimi
// Linear. docs/porting.md has a recipe for each, and for DeltaProduct.
//
// Shapes, groups of heads, views, aliasing and guarantees are those of package gla,
// and the gradient of Beta is as accurate as the others. There is one more limit: with
// keys that stay parallel, errors can exceed 1e-5. With no gate that is worst at β = 2, where
// each token reflects the state and no rounding is ever forgotten. With a gate and β near 1,
// it is the gradient of G that suffers. docs/numerics.md has the figures.
package delta
