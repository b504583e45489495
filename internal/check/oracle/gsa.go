package oracle

import (
	"math"

	"gonum.org/v1/gonum/blas/blas64"
	"gonum.org/v1/gonum/floats"

	"github.com/linattn/linattn/internal/rule"
)

// GSA is the oracle of gated slot attention, whose state is [A B]:
//
//	Aₜ = D·Aₜ₋₁ + s kᵀ        Bₜ = D·Bₜ₋₁ + s vᵀ        o = Bᵀ·softmax(scale·A q)
var GSA Oracle = &recurrence{advance: advanceGSA, retreat: retreatGSA, read: readSlots, unread: unreadSlots}

// slots returns A and B, the keys and the values of a state's slots.
func (h *sweep) slots(s matrix) (keys, values matrix) {
	keys = matrix{Rows: s.Rows, Cols: h.K, Stride: s.Stride, Data: s.Data}
	values = matrix{Rows: s.Rows, Cols: h.V, Stride: s.Stride, Data: s.Data[h.K:]}
	return keys, values
}

func advanceGSA(h *sweep, next, s matrix, t int) {
	h.decay(next, s, t)
	h.writeSlots(next, h.at(h.in.Own[0], t), t)
}

// writeSlots adds a share of token t's key and value to each slot.
func (h *sweep) writeSlots(s matrix, shares vector, t int) {
	keys, values := h.slots(s)
	write(keys, 1, shares, h.at(h.in.K, t))
	write(values, 1, shares, h.at(h.in.V, t))
}

func retreatGSA(h *sweep, d *gradients, s matrix, t int) {
	h.unwriteSlots(d, d.at(rule.Own, t), h.at(h.in.Own[0], t), t)
	h.undoDecay(d, s, t)
}

// unwriteSlots is the adjoint of writeSlots. It sets dShares, and the token's dk and dv.
func (h *sweep) unwriteSlots(d *gradients, dShares, shares vector, t int) {
	dKeys, dValues := h.slots(d.state)
	read(d.at(rule.K, t), 1, dKeys, shares)
	read(d.at(rule.V, t), 1, dValues, shares)
	k, v := h.at(h.in.K, t), h.at(h.in.V, t)
	for i := range dShares.N {
		dShares.Data[i] = blas64.Dot(row(dKeys, i), k) + blas64.Dot(row(dValues, i), v)
	}
}

// slotWeights returns softmax(scale·A q).
func (h *sweep) slotWeights(keys matrix, q vector) vector {
	p := newVector(keys.Rows)
	multiply(p, h.Scale, keys, q)
	largest := floats.Max(p.Data)
	for i, z := range p.Data {
		p.Data[i] = math.Exp(z - largest)
	}
	floats.Scale(1/floats.Sum(p.Data), p.Data)
	return p
}

func readSlots(h *sweep, o vector, s matrix, q vector) {
	keys, values := h.slots(s)
	read(o, 1, values, h.slotWeights(keys, q))
}

func unreadSlots(h *sweep, dq vector, ds, s matrix, q, do vector) {
	keys, values := h.slots(s)
	p := h.slotWeights(keys, q)

	// dz = p⊙(dp - ⟨p, dp⟩). That does not change if a constant is taken from dp first, and taking
	// the dp of the largest weight keeps it accurate when that weight is near 1.
	dz := h.byRow
	dotRows(dz.Data, values, do)
	floats.AddConst(-dz.Data[floats.MaxIdx(p.Data)], dz.Data)
	floats.AddConst(-blas64.Dot(p, dz), dz.Data)
	floats.Mul(dz.Data, p.Data)

	read(dq, h.Scale, keys, dz)
	dKeys, dValues := h.slots(ds)
	write(dKeys, h.Scale, dz, q)
	write(dValues, 1, p, do)
}
