package oracle

import (
	"math"

	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/blas64"
)

// forward computes oₜ = scale·Sₜᵀqₜ.
func (h *head) forward(out Results) {
	s := h.loadState(h.in.State)
	for t := range h.Len {
		rules[h.Rule].advance(h, s, s, t)
		for reader := range h.Readers() {
			blas64.Gemv(blas.Trans, h.Scale, s, h.query(t, reader), 0, h.token(out.O, t, h.output(reader)))
		}
		h.meter.done.Add(1)
	}
	h.storeState(out.State, s)
}

// backward is the adjoint of forward. It keeps the state at the start of each
// block of √T tokens, and replays one block at a time to get the rest.
func (h *head) backward(grad Results) *gradients {
	rule, d := rules[h.Rule], h.newGradients(h.loadState(grad.State))

	block := int(math.Sqrt(float64(h.Len))) + 1
	starts := []matrix{h.loadState(h.in.State)}
	for lo := 0; lo+block < h.Len; lo += block {
		s, next := starts[len(starts)-1], newMatrix(h.K, h.V)
		for t := lo; t < lo+block; t, s = t+1, next {
			rule.advance(h, next, s, t)
		}
		starts = append(starts, next)
	}

	states := make([]matrix, block+1) // before each token of a block, and after the last
	for i := 1; i <= block; i++ {
		states[i] = newMatrix(h.K, h.V)
	}
	for b := len(starts) - 1; b >= 0; b-- {
		lo, hi := b*block, min((b+1)*block, h.Len)
		states[0] = starts[b]
		for t := lo; t < hi; t++ {
			rule.advance(h, states[t-lo+1], states[t-lo], t)
		}
		for t := hi - 1; t >= lo; t-- {
			for reader := 0; grad.O != nil && reader < h.Readers(); reader++ {
				do := h.token(grad.O, t, h.output(reader))
				blas64.Gemv(blas.NoTrans, h.Scale, states[t-lo+1], do, 0, row(d.q[reader], t))
				blas64.Ger(h.Scale, h.query(t, reader), do, d.state)
			}
			rule.retreat(h, d, states[t-lo], t)
			h.meter.done.Add(1)
		}
	}
	return d
}
