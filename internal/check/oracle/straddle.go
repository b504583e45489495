package oracle

import (
	"fmt"

	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/blas64"

	"github.com/linattn/linattn/internal/rule"
	"github.com/linattn/linattn/tensor"
)

// Straddle reads the states on both sides of an update, which is what a causal mask
// that is off by one adds to the output. For each token t it returns
//
//	scale·(before⊙Sₛ₋₁ + after⊙Sₛ)ᵀqₜ, where s = t + ahead
//
// or zeros if there is no token s. Each key's weights come from its decay at s. It is an error
// if the rule does not read its state as Sᵀq.
func (m *Meter) Straddle(
	in Args, ahead int, weights func(decay float64) (before, after float64),
) (*tensor.Tensor[float64], error) {
	r, ok := oracles[in.Rule].(*recurrence)
	if !ok || in.Rule.Operands[rule.G] != rule.KeyGates {
		return nil, fmt.Errorf("the rule %v has no state with a gate on its keys", in.Rule)
	}
	p, err := m.check(in, Results{})
	if err != nil {
		return nil, err
	}
	out := tensor.New[float64](p.Shape(rule.O)...)
	p.eachHead(func(_ int, head *head) {
		state, next := head.loadState(head.in.State), head.loadState(nil)
		early, late := newVector(p.K), newVector(p.K)
		h := newSweep(head, state)
		for s := range h.Len {
			r.advance(h, next, state, s)
			for reader := 0; s >= ahead && reader < h.Readers(); reader++ {
				q, o := h.query(h.in.Q, s-ahead, reader), h.output(out, s-ahead, reader)
				for c, decay := range h.decaysAt(s) {
					before, after := weights(decay)
					early.Data[c] = before * q.Data[c*q.Inc]
					late.Data[c] = after * q.Data[c*q.Inc]
				}
				read(o, h.Scale, state, early)
				blas64.Gemv(blas.Trans, h.Scale, next, late, 1, o)
			}
			state, next = next, state
		}
	})
	return out, nil
}
