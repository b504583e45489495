package oracle

import (
	"gonum.org/v1/gonum/blas/blas64"

	"github.com/linattn/linattn/internal/rule"
)

// DeltaFormer is the oracle of DeltaFormer. It takes its two softmaxes separately:
//
//	uᵢ = vᵢ - βᵢ·Σⱼ<ᵢ softmax(scale·qᵢ·kⱼ)·uⱼ        oᵢ = Σⱼ≤ᵢ softmax(scale·qᵢ·kⱼ)·uⱼ
var DeltaFormer Oracle = deltaFormer{}

type deltaFormer struct{}

// correctValues returns one reader's u, and the sums r that β multiplies.
func correctValues(h *head, a *attention, reader int) (u, r matrix) {
	u, r = h.gather(h.in.V), newMatrix(h.Len, h.V)
	for t := 1; t < h.Len; t++ {
		a.attend(row(r, t), h.query(h.in.Q, t, reader), top(u, t))
		blas64.Axpy(-h.beta(t), row(r, t), row(u, t))
	}
	return u, r
}

func (deltaFormer) forward(h *head, out Results) {
	a := newAttention(h)
	for reader := range h.Readers() {
		u, _ := correctValues(h, a, reader)
		for t := range h.Len {
			a.attend(h.output(out.O, t, reader), h.query(h.in.Q, t, reader), top(u, t+1))
		}
	}
	h.meter.done.Add(int64(h.Len))
}

func (deltaFormer) backward(h *head, grad Results) *gradients {
	d, a := h.newGradients(), newAttention(h)
	dk, dr := d.tokens[rule.K], newVector(h.V)
	for reader := range h.Readers() {
		u, r := correctValues(h, a, reader)
		du := newMatrix(h.Len, h.V)
		for t := h.Len - 1; t >= 0; t-- {
			q, dq := h.query(h.in.Q, t, reader), row(d.queries[reader], t)
			a.unattend(dq, dk, du, q, top(u, t+1), h.outputGradient(grad, t, reader))

			// Everything that reads this token's u has now added to its gradient.
			blas64.Axpy(1, row(du, t), d.at(rule.V, t))
			d.at(rule.Beta, t).Data[0] -= blas64.Dot(row(du, t), row(r, t))
			if t > 0 {
				blas64.Copy(row(du, t), dr)
				blas64.Scal(-h.beta(t), dr)
				a.unattend(dq, dk, du, q, top(u, t), dr)
			}
		}
	}
	h.meter.done.Add(int64(h.Len))
	return d
}
