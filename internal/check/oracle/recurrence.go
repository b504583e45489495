package oracle

import (
	"math"

	"gonum.org/v1/gonum/blas/blas64"
	"gonum.org/v1/gonum/floats"

	"github.com/linattn/linattn/internal/rule"
)

// A recurrence is the oracle of a rule that updates a state at each token, and then reads it.
// Each of its steps comes with its adjoint.
type recurrence struct {
	// advance sets next to the state after token t, given the state s before it. next may be s.
	advance func(h *sweep, next, s matrix, t int)

	// retreat takes d.state from after token t to before it, where the state was s. It also fills
	// in the token's gradients.
	retreat func(h *sweep, d *gradients, s matrix, t int)

	// read sets o from the state s and a query.
	read func(h *sweep, o vector, s matrix, q vector)

	// unread takes the gradient do at a read back to dq, and adds its share to ds.
	unread func(h *sweep, dq vector, ds, s matrix, q, do vector)
}

// A sweep is a head with the scratch that a recurrence needs.
type sweep struct {
	*head
	decays       []float64 // one for each gate that a token can have
	byRow        vector    // as long as a column of the state
	byCol, extra vector    // as long as a row of the state
}

func newSweep(h *head, s matrix) *sweep {
	var decays []float64
	if h.Rule.Has(rule.G) {
		decays = make([]float64, h.Shape(rule.G)[3])
	}
	return &sweep{
		head:   h,
		decays: decays,
		byRow:  newVector(s.Rows),
		byCol:  newVector(s.Cols),
		extra:  newVector(s.Cols),
	}
}

func (r *recurrence) forward(head *head, out Results) {
	s := head.loadState(head.in.State)
	h := newSweep(head, s)
	for t := range h.Len {
		r.advance(h, s, s, t)
		for reader := range h.Readers() {
			r.read(h, h.output(out.O, t, reader), s, h.query(h.in.Q, t, reader))
		}
		h.meter.done.Add(1)
	}
	h.storeState(out.State, s)
}

// backward is the adjoint of forward. It keeps the state at the start of each block of √T
// tokens, and replays one block at a time to get the states in between.
func (r *recurrence) backward(head *head, grad Results) *gradients {
	d := head.newGradients()
	d.state = head.loadState(grad.State)
	h := newSweep(head, d.state)

	block := int(math.Sqrt(float64(h.Len))) + 1
	starts := r.blockStarts(h, block)
	states := make([]matrix, block+1) // before each token of a block, and after the last
	for i := 1; i <= block; i++ {
		states[i] = newMatrix(d.state.Rows, d.state.Cols)
	}
	for b := len(starts) - 1; b >= 0; b-- {
		first := b * block
		tokens := min(block, h.Len-first)
		states[0] = starts[b]
		for i := range tokens {
			r.advance(h, states[i+1], states[i], first+i)
		}
		for i := tokens - 1; i >= 0; i-- {
			r.unreadAll(h, d, states[i+1], grad, first+i)
			r.retreat(h, d, states[i], first+i)
			h.meter.done.Add(1)
		}
	}
	return d
}

// blockStarts returns the state before each block of so many tokens.
func (r *recurrence) blockStarts(h *sweep, block int) []matrix {
	s := h.loadState(h.in.State)
	starts := []matrix{s}
	for end := block; end < h.Len; end += block {
		next := newMatrix(s.Rows, s.Cols)
		for t := end - block; t < end; t++ {
			r.advance(h, next, s, t)
			s = next
		}
		starts = append(starts, s)
	}
	return starts
}

// unreadAll is the adjoint of all the reads at token t, after which the state was s.
func (r *recurrence) unreadAll(h *sweep, d *gradients, s matrix, grad Results, t int) {
	if grad.O == nil {
		return
	}
	for reader := range h.Readers() {
		q, do := h.query(h.in.Q, t, reader), h.output(grad.O, t, reader)
		r.unread(h, row(d.queries[reader], t), d.state, s, q, do)
	}
}

// readRows is the usual read: o = scale·Sᵀq.
func readRows(h *sweep, o vector, s matrix, q vector) { read(o, h.Scale, s, q) }

func unreadRows(h *sweep, dq vector, ds, s matrix, q, do vector) {
	multiply(dq, h.Scale, s, do)
	write(ds, h.Scale, q, do)
}

// decaysAt returns exp(γ + gₜ) for each gate that a token can have. The result is valid until the
// next call.
func (h *sweep) decaysAt(t int) []float64 {
	for c := range h.decays {
		if c < h.GateWidth {
			h.decays[c] = math.Exp(h.gate(t, c))
		} else {
			h.decays[c] = h.decays[0] // the token has a single gate
		}
	}
	return h.decays
}

// decay sets next = D·s, where D = diag(exp(γ + gₜ)).
func (h *sweep) decay(next, s matrix, t int) {
	for c, decay := range h.decaysAt(t) {
		floats.ScaleTo(row(next, c).Data, decay, row(s, c).Data)
	}
}

// undoDecay is the adjoint of decay.
func (h *sweep) undoDecay(d *gradients, s matrix, t int) {
	h.decay(d.state, d.state, t)
	dg := d.at(rule.G, t).Data
	for c := range s.Rows {
		dg[c%h.GateWidth] += blas64.Dot(row(s, c), row(d.state, c))
	}
}
