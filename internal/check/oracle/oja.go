package oracle

import (
	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/blas64"
	"gonum.org/v1/gonum/floats"

	"github.com/linattn/linattn/internal/rule"
)

// Oja is the oracle of the gated Oja rule:
//
//	S′ = Sₜ₋₁·D        Sₜ = S′ + β (k - S′v) vᵀ
var Oja Oracle = &recurrence{advance: advanceOja, retreat: retreatOja, read: readRows, unread: unreadRows}

func advanceOja(h *sweep, next, s matrix, t int) {
	v := h.at(h.in.V, t)
	scaleColumns(next, s, h.decaysAt(t))
	write(next, h.beta(t), h.keyResidual(next, v, t), v)
}

// scaleColumns sets dst = s·diag(factors).
func scaleColumns(dst, s matrix, factors []float64) {
	for i := range s.Rows {
		floats.MulTo(row(dst, i).Data, row(s, i).Data, factors)
	}
}

// keyResidual returns k - S·v.
func (h *sweep) keyResidual(s matrix, v vector, t int) vector {
	residual := h.byRow
	blas64.Copy(h.at(h.in.K, t), residual)
	blas64.Gemv(blas.NoTrans, -1, s, v, 1, residual)
	return residual
}

func retreatOja(h *sweep, d *gradients, s matrix, t int) {
	v, beta := h.at(h.in.V, t), h.beta(t)
	decays := h.decaysAt(t)

	// S′v is the old state times the decayed value.
	decayedValue := h.byCol
	blas64.Copy(v, decayedValue)
	floats.Mul(decayedValue.Data, decays)
	residual := h.keyResidual(s, decayedValue, t)

	// dk = β·dS·v, and dβ is the product of dS·v with the residual.
	dk := d.at(rule.K, t)
	multiply(dk, 1, d.state, v)
	d.at(rule.Beta, t).Data[0] = blas64.Dot(dk, residual)
	blas64.Scal(beta, dk)

	// dv = β·dSᵀ·residual - S′ᵀdk.
	dv := d.at(rule.V, t)
	read(dv, 1, s, dk)
	floats.Mul(dv.Data, decays)
	blas64.Gemv(blas.Trans, beta, d.state, residual, -1, dv)

	write(d.state, -1, dk, v)
	scaleColumns(d.state, d.state, decays)
	dg := d.at(rule.G, t).Data
	for i := range s.Rows {
		for c, element := range row(s, i).Data {
			dg[c%len(dg)] += element * row(d.state, i).Data[c]
		}
	}
}
