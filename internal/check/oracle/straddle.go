package oracle

import (
	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/blas64"

	"github.com/linattn/linattn/internal/call"
	"github.com/linattn/linattn/tensor"
)

// Straddle reads the states on both sides of an update, which is what a causal mask
// that is off by one adds to the output. For each token t it returns
//
//	scale·(before⊙Sₛ₋₁ + after⊙Sₛ)ᵀqₜ, where s = t + ahead
//
// or zeros if there is no token s. Each key's weights come from its decay at s.
func (m *Meter) Straddle(in Args, ahead int, weights func(decay float64) (before, after float64)) (*tensor.Tensor[float64], error) {
	p, err := m.check(in, Results{})
	if err != nil {
		return nil, err
	}
	out := call.NewResults[float64, float64](&p.Problem).O
	p.eachHead(func(_ int, h *head) {
		state, next, early, late := h.loadState(h.in.State), newMatrix(h.K, h.V), newVector(h.K), newVector(h.K)
		for s := range h.Len {
			rules[h.Rule].advance(h, next, state, s)
			for reader := 0; s >= ahead && reader < h.Readers(); reader++ {
				q, o := h.query(s-ahead, reader), h.token(out, s-ahead, h.output(reader))
				for c, decay := range h.decays {
					before, after := weights(decay)
					early.Data[c], late.Data[c] = before*q.Data[c*q.Inc], after*q.Data[c*q.Inc]
				}
				blas64.Gemv(blas.Trans, h.Scale, state, early, 0, o)
				blas64.Gemv(blas.Trans, h.Scale, next, late, 1, o)
			}
			state, next = next, state
		}
	})
	return out, nil
}
