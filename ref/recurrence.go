package ref

import (
	"math"

	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/blas64"
	"gonum.org/v1/gonum/floats"
)

// decays sets a = exp(γ + gₜ).
func (h head) decays(a []float64, t int) {
	for c := range a {
		if a[c] = a[0]; c < h.GateWidth {
			a[c] = math.Exp(h.gate(t, c))
		}
	}
}

// advance sets next = diag(aₜ)·s + kₜvₜᵀ. next may be s, and a is scratch.
func (h head) advance(next, s blas64.General, t int, a []float64) {
	h.decays(a, t)
	for c := range a {
		floats.ScaleTo(row(next, c).Data, a[c], row(s, c).Data)
	}
	blas64.Ger(1, h.key(t), h.value(t), next)
}

// forward computes oₜ = scale·Sₜᵀqₜ.
func (h head) forward(out Outputs) {
	s, a := h.loadState(h.in.State), make([]float64, h.K)
	for t := range h.Len {
		h.advance(s, s, t, a)
		for reader := range h.Readers() {
			blas64.Gemv(blas.Trans, h.Scale, s, h.query(t, reader), 0, h.token(out.O, t, h.output(reader)))
		}
		h.meter.done.Add(1)
	}
	h.storeState(out.State, s)
}

// headGradients has a row for each token, except in state.
type headGradients struct {
	q              []blas64.General // for each reader
	k, v, g, state blas64.General
}

// backward is the adjoint of forward. It keeps the state at the start of each
// block of √T tokens, and replays one block at a time to get the rest.
func (h head) backward(grad Outputs) headGradients {
	ds, a := h.loadState(grad.State), make([]float64, h.K)
	d := headGradients{k: newMatrix(h.Len, h.K), v: newMatrix(h.Len, h.V), g: newMatrix(h.Len, h.GateWidth), state: ds}
	for range h.Readers() {
		d.q = append(d.q, newMatrix(h.Len, h.K))
	}

	block := int(math.Sqrt(float64(h.Len))) + 1
	starts := []blas64.General{h.loadState(h.in.State)}
	for lo := 0; lo+block < h.Len; lo += block {
		s, next := starts[len(starts)-1], newMatrix(h.K, h.V)
		for t := lo; t < lo+block; t, s = t+1, next {
			h.advance(next, s, t, a)
		}
		starts = append(starts, next)
	}

	states := make([]blas64.General, block+1) // before each token of a block, and after the last
	for i := 1; i <= block; i++ {
		states[i] = newMatrix(h.K, h.V)
	}
	for b := len(starts) - 1; b >= 0; b-- {
		lo, hi := b*block, min((b+1)*block, h.Len)
		states[0] = starts[b]
		for t := lo; t < hi; t++ {
			h.advance(states[t-lo+1], states[t-lo], t, a)
		}
		for t := hi - 1; t >= lo; t-- {
			before, after := states[t-lo], states[t-lo+1]
			for reader := 0; grad.O != nil && reader < h.Readers(); reader++ {
				do := h.token(grad.O, t, h.output(reader))
				blas64.Gemv(blas.NoTrans, h.Scale, after, do, 0, row(d.q[reader], t))
				blas64.Ger(h.Scale, h.query(t, reader), do, ds)
			}
			blas64.Gemv(blas.NoTrans, 1, ds, h.value(t), 0, row(d.k, t))
			blas64.Gemv(blas.Trans, 1, ds, h.key(t), 0, row(d.v, t))
			h.decays(a, t)
			for c := range a {
				floats.Scale(a[c], row(ds, c).Data)
				row(d.g, t).Data[c%h.GateWidth] += blas64.Dot(row(before, c), row(ds, c))
			}
			h.meter.done.Add(1)
		}
	}
	return d
}
