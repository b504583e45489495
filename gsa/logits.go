package gsa

import (
	"github.com/linattn/linattn/internal/operand"
	"github.com/linattn/linattn/internal/operand/route"
	"github.com/linattn/linattn/internal/rule"
	"github.com/linattn/linattn/internal/simd"
	"github.com/linattn/linattn/pool"
)

// An abcHead is one task of an [abcJob]: one head of one sequence.
type abcHead struct {
	*abcJob
	*abcScratch
	sequence, head int
	tokens         operand.Sequence
	before         []normaliser // the head's part of the job's initial ones
}

func (j *abcJob) task(worker, i int) abcHead {
	sequence := i / j.abc.H
	return abcHead{
		abcJob:     j,
		abcScratch: &j.scratch[worker],
		sequence:   sequence,
		head:       i % j.abc.H,
		tokens:     j.abc.Sequence(sequence),
		before:     j.initial[i*j.slots:][:j.slots],
	}
}

// normalisersIn returns the head's last two columns in one slot of an operand. The view is
// absent if the operand is nil or the slot is None.
func (h *abcHead) normalisersIn(states *operand.Operand, slot int) simd.View {
	if slot == pool.None {
		return simd.View{}
	}
	return states.Matrix(slot, h.head).Columns(h.abc.K+h.abc.V, normaliserColumns)
}

func (h *abcHead) load(dst []normaliser, states *operand.Operand, slot int) {
	view, pairs := h.normalisersIn(states, slot), h.pairs.Mat(h.slots, normaliserColumns)
	view.Load(h.options.Kernels, pairs, 0)
	for i := range dst {
		pair := pairs.Row(i)
		dst[i] = normaliser{largest: float64(pair[0]), sum: float64(pair[1])}
	}
}

func (h *abcHead) store(states *operand.Operand, slot int, src []normaliser) {
	view, pairs := h.normalisersIn(states, slot), h.pairs.Mat(h.slots, normaliserColumns)
	for i, n := range src {
		pair := pairs.Row(i)
		pair[0], pair[1] = float32(n.largest), float32(n.sum)
	}
	view.Store(h.options.Kernels, 0, pairs)
}

// logits returns those of the sequence's token t. The result is valid until the next call.
func (h *abcHead) logits(t int) []float32 {
	view, row := h.abc.Values[rule.Own].Tokens(h.tokens, h.head), h.row.Mat(1, h.slots)
	view.Load(h.options.Kernels, row, t)
	return row.Row(0)
}

// rows returns the head's rows of an operand that is in scratch.
func (h *abcHead) rows(o *operand.Operand) simd.Mat {
	view := o.Tokens(h.tokens, h.head)
	rows, _ := view.Mat()
	return rows
}

// initialNormalisers is a job as the tasks that read the initial normalisers.
type initialNormalisers abcJob

func (j *initialNormalisers) Do(worker, task int) {
	h := (*abcJob)(j).task(worker, task)
	slot := h.sequence
	if j.plan != nil {
		slot = j.plan.Source(h.sequence)
	}
	h.load(h.before, &j.abc.Values[rule.State], slot)
}

// sharesAndGates is a job as the tasks that compute s and g.
type sharesAndGates abcJob

func (j *sharesAndGates) Do(worker, task int) {
	h := (*abcJob)(j).task(worker, task)
	copy(h.normalisers, h.before)
	if j.plan == nil {
		h.advance(route.Piece{Len: h.tokens.Len, To: h.sequence})
		return
	}
	for piece := range j.plan.Pieces(h.sequence) {
		h.advance(piece)
	}
}

// advance computes s and g for a piece, and stores the normalisers after it.
func (h *abcHead) advance(piece route.Piece) {
	shares, gates := h.rows(&h.gsa.Values[rule.Own]), h.rows(&h.gsa.Values[rule.G])
	for t := piece.Start; t < piece.Start+piece.Len; t++ {
		s, g := shares.Row(t), gates.Row(t)
		for i, x := range h.logits(t) {
			share, gate := h.normalisers[i].add(float64(x))
			s[i], g[i] = float32(share), float32(gate)
		}
	}
	// A snapshot must cut a sequence exactly as the end of a call would.
	for i := range h.normalisers {
		h.normalisers[i] = h.normalisers[i].rounded()
	}
	h.store(&h.abc.Values[rule.FinalState], piece.To, h.normalisers)
}

// logitGradients is a job as the tasks that take the gradients at s and g back to the logits.
type logitGradients abcJob

func (j *logitGradients) Do(worker, task int) {
	h := (*abcJob)(j).task(worker, task)
	h.startAdjoints()

	shares, gates := h.rows(&j.gsa.Values[rule.Own]), h.rows(&j.gsa.Values[rule.G])
	dShares, dGates := h.rows(&j.gsa.Gradients[rule.Own]), h.rows(&j.gsa.Gradients[rule.G])
	dst, dx := j.abc.Gradients[rule.Own].Tokens(h.tokens, h.head), h.row.Mat(1, j.slots)
	for t := h.tokens.Len - 1; t >= 0; t-- {
		s, g := shares.Row(t), gates.Row(t)
		ds, dg := dShares.Row(t), dGates.Row(t)
		for i := range h.adjoints {
			dx.Row(0)[i] = float32(h.adjoints[i].retreat(t, s[i], g[i], ds[i], dg[i]))
		}
		dst.Store(j.options.Kernels, t, dx)
	}

	for i := range h.adjoints {
		h.gradients[i] = h.adjoints[i].finish(h.before[i], h.gradients[i])
	}
	h.store(&j.abc.Gradients[rule.State], h.sequence, h.gradients)
}

// startAdjoints loads the gradients at the final normalisers. If there are any, it finds those
// normalisers again, and the token that each one's largest logit came from.
func (h *abcHead) startAdjoints() {
	final := &h.abc.Gradients[rule.FinalState]
	h.load(h.gradients, final, h.sequence)
	for i := range h.adjoints {
		h.adjoints[i] = adjoint{source: initialState}
	}
	if !final.Present() {
		return
	}
	copy(h.normalisers, h.before)
	for t := range h.tokens.Len {
		for i, x := range h.logits(t) {
			if h.normalisers[i].isLargest(float64(x)) {
				h.adjoints[i].source = t
			}
			h.normalisers[i].add(float64(x))
		}
	}
	for i := range h.adjoints {
		h.adjoints[i].start(h.normalisers[i], h.gradients[i])
	}
}
