package oracle

import (
	"math"

	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/blas64"
	"gonum.org/v1/gonum/floats"

	"github.com/linattn/linattn/internal/call"
)

// A rule is one token's update of the state, and its adjoint.
type rule struct {
	// advance sets next to the state after token t. It may be s, the state before.
	advance func(h *head, next, s matrix, t int)
	// retreat takes d.state from after token t to before it, where the state was s,
	// and fills in the token's gradients.
	retreat func(h *head, d *gradients, s matrix, t int)
}

var rules = [...]rule{
	call.GLA:   {(*head).advanceGLA, (*head).retreatGLA},
	call.Delta: {(*head).advanceDelta, (*head).retreatDelta},
	call.DPLR:  {(*head).advanceDPLR, (*head).retreatDPLR},
}

// Sₜ = D·Sₜ₋₁ + k vᵀ
func (h *head) advanceGLA(next, s matrix, t int) {
	h.decay(next, s, t)
	blas64.Ger(1, h.key(h.in.K, t), h.value(t), next)
}

func (h *head) retreatGLA(d *gradients, s matrix, t int) {
	multiply(row(d.k, t), d.state, h.value(t))
	read(row(d.v, t), d.state, h.key(h.in.K, t))
	h.undoDecay(d, s, t)
}

// S′ = D·Sₜ₋₁, and Sₜ = S′ + β k (v - S′ᵀk)ᵀ
func (h *head) advanceDelta(next, s matrix, t int) {
	k := h.key(h.in.K, t)
	h.decay(next, s, t)
	blas64.Ger(h.beta(t), k, h.residual(next, k, t), next)
}

// residual returns v - Sᵀk.
func (h *head) residual(s matrix, k vector, t int) vector {
	blas64.Copy(h.value(t), h.u)
	blas64.Gemv(blas.Trans, -1, s, k, 1, h.u)
	return h.u
}

func (h *head) retreatDelta(d *gradients, s matrix, t int) {
	k, beta, dk, w := h.key(h.in.K, t), h.beta(t), row(d.k, t), row(d.v, t)
	h.loadDecays(t)
	blas64.Copy(k, h.byKey)
	floats.Mul(h.byKey.Data, h.decays)
	residual := h.residual(s, h.byKey, t)

	read(w, d.state, k)
	row(d.beta, t).Data[0] = blas64.Dot(w, residual)
	blas64.Scal(beta, w)
	multiply(dk, s, w)
	floats.Mul(dk.Data, h.decays)
	blas64.Gemv(blas.NoTrans, beta, d.state, residual, -1, dk)
	blas64.Ger(-1, k, w, d.state)
	h.undoDecay(d, s, t)
}

// u = Sₜ₋₁ᵀa, and Sₜ = D·Sₜ₋₁ + k vᵀ + b uᵀ
func (h *head) advanceDPLR(next, s matrix, t int) {
	read(h.u, s, h.key(h.in.A, t))
	h.advanceGLA(next, s, t)
	blas64.Ger(1, h.key(h.in.B, t), h.u, next)
}

func (h *head) retreatDPLR(d *gradients, s matrix, t int) {
	a := h.key(h.in.A, t)
	read(h.u, s, a)
	multiply(row(d.b, t), d.state, h.u)
	read(h.du, d.state, h.key(h.in.B, t))
	multiply(row(d.a, t), s, h.du)
	h.retreatGLA(d, s, t)
	blas64.Ger(1, a, h.du, d.state)
}

func (h *head) loadDecays(t int) {
	for c := range h.decays {
		if h.decays[c] = h.decays[0]; c < h.GateWidth {
			h.decays[c] = math.Exp(h.gate(t, c))
		}
	}
}

// decay sets next = D·s, where D = diag(exp(γ + gₜ)).
func (h *head) decay(next, s matrix, t int) {
	h.loadDecays(t)
	for c, a := range h.decays {
		floats.ScaleTo(row(next, c).Data, a, row(s, c).Data)
	}
}

// undoDecay is the adjoint of decay.
func (h *head) undoDecay(d *gradients, s matrix, t int) {
	h.decay(d.state, d.state, t)
	for c := range h.decays {
		row(d.g, t).Data[c%h.GateWidth] += blas64.Dot(row(s, c), row(d.state, c))
	}
}

// read sets dst = sᵀx.
func read(dst vector, s matrix, x vector) { blas64.Gemv(blas.Trans, 1, s, x, 0, dst) }

// multiply sets dst = s·y.
func multiply(dst vector, s matrix, y vector) { blas64.Gemv(blas.NoTrans, 1, s, y, 0, dst) }
