package oracle

import (
	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/blas64"
	"gonum.org/v1/gonum/floats"

	"github.com/linattn/linattn/internal/rule"
)

// Delta is the oracle of the gated delta rule:
//
//	S′ = D·Sₜ₋₁        Sₜ = S′ + β k (v - S′ᵀk)ᵀ
var Delta Oracle = &recurrence{advance: advanceDelta, retreat: retreatDelta, read: readRows, unread: unreadRows}

func advanceDelta(h *sweep, next, s matrix, t int) {
	k := h.at(h.in.K, t)
	h.decay(next, s, t)
	write(next, h.beta(t), k, h.residual(next, k, t))
}

// residual returns v - Sᵀk.
func (h *sweep) residual(s matrix, k vector, t int) vector {
	residual := h.byCol
	blas64.Copy(h.at(h.in.V, t), residual)
	blas64.Gemv(blas.Trans, -1, s, k, 1, residual)
	return residual
}

func retreatDelta(h *sweep, d *gradients, s matrix, t int) {
	k, beta := h.at(h.in.K, t), h.beta(t)
	decays := h.decaysAt(t)

	// S′ᵀk is the read of the old state at the decayed key.
	decayedKey := h.byRow
	blas64.Copy(k, decayedKey)
	floats.Mul(decayedKey.Data, decays)
	residual := h.residual(s, decayedKey, t)

	// dv = β·dSᵀk, and dβ is that read's product with the residual.
	dv := d.at(rule.V, t)
	read(dv, 1, d.state, k)
	d.at(rule.Beta, t).Data[0] = blas64.Dot(dv, residual)
	blas64.Scal(beta, dv)

	// dk = β·dS·residual - S′·dv.
	dk := d.at(rule.K, t)
	multiply(dk, 1, s, dv)
	floats.Mul(dk.Data, decays)
	blas64.Gemv(blas.NoTrans, beta, d.state, residual, -1, dk)

	write(d.state, -1, k, dv)
	h.undoDecay(d, s, t)
}
