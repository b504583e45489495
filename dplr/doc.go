// Package dplr runs linear attention with a diagonal-plus-low-rank transition on a
// CPU, forward and backward.
//
// Each sequence and head has a state S of shape [K,V]. For each token t:
//
//	uₜ = Sₜ₋₁ᵀaₜ
//	Sₜ = diag(exp(gₜ))·Sₜ₋₁ + bₜuₜᵀ + kₜvₜᵀ
//	oₜ = scale·Sₜᵀqₜ
//
// RWKV-7 is this with a = -κ, b = κ⊙rate and a scale of 1. docs/porting.md has a
// recipe for it, and for Comba and GDN-2.
//
// Shapes, groups of heads, views, aliasing and guarantees are those of package gla. A
// and B are grouped like K. A gate of -Inf forgets all of the state but what a has
// read from it. Nothing checks that a and b keep the state bounded: where the
// transition magnifies the state, it magnifies rounding errors too.
package dplr
