// Package oja runs the gated Oja rule on a CPU, forward and backward.
//
// Each sequence and head has a state S of shape [K,V]. For each token t:
//
//	S′ = Sₜ₋₁·diag(exp(gvₜ))
//	Sₜ = S′ + βₜ(kₜ - S′vₜ)vₜᵀ
//	oₜ = scale·Sₜᵀqₜ
//
// This is the delta rule with keys and values exchanged. A token looks its value up in the state,
// and corrects the key that it finds there. The gate is therefore on the values, and it is the
// values whose length matters: the caller must keep β‖v‖² within 2, or the state grows without
// bound.
//
// Shapes, groups of heads, views, aliasing and guarantees are those of package gla, and the limit
// on accuracy is that of package delta, for values that stay parallel. Each output depends on a
// whole row of the state, so workers share a head only in the backward pass.
//
// A decoding step is fastest on states that lie in memory as [V,K], passed as a permuted view.
// In the usual order it transposes each state twice.
package oja
