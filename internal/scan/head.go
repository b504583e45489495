package scan

import (
	"iter"
	"slices"

	"github.com/linattn/linattn/internal/call"
	"github.com/linattn/linattn/internal/simd"
	"github.com/linattn/linattn/internal/work"
)

// A worker runs one task at a time.
type worker struct {
	workspace
	heads []*head
}

// A head is one state of one sequence, in progress.
type head struct {
	job *job
	operands
	recurrence
	gateGradient
}

// operands are a head's part of the arguments, with a row for each token.
type operands struct {
	work.Task // for this head alone
	tiles     tiling
	gamma     float32
	k, v, g   simd.View
	readers   []reader

	// The backward pass only.
	dk         groupSum
	dv, dg     simd.View
	queryTerms simd.View // q⊙dq′, kept between the sweeps
}

// A reader is an output head that reads the state.
type reader struct {
	q  simd.View
	o  simd.View // the output, or its gradient
	dq groupSum
}

// begin points the worker's heads at a task, and returns them. out is O or its
// gradient. The last solo tokens of the sequence are chunks of their own.
func (w *worker) begin(j *job, task int, out *call.Operand, solo int) band {
	t := j.plan.Task(&j.Problem, task)
	heads := w.heads[:t.Heads]
	for _, h := range heads {
		h.Task, h.tiles, h.gamma = t, newTiling(t.Len, max(t.Len-solo, 0), j.chunk), j.In.Gamma.Scalar(t.Head)
		h.k = j.In.K.Tokens(t.Sequence, j.KeyHead(t.Head))
		h.v = j.In.V.Tokens(t.Sequence, t.Head).Columns(t.Col, t.Cols)
		h.g = j.In.G.Tokens(t.Sequence, t.Head)
		h.readers = slices.Grow(h.readers[:0], j.Readers())[:j.Readers()]
		for i := range h.readers {
			h.readers[i].q = j.In.Q.Tokens(t.Sequence, j.QueryHead(h.output(i)))
			h.readers[i].o = out.Tokens(t.Sequence, h.output(i)).Columns(t.Col, t.Cols)
		}
		h.narrow(t.Cols)
		t.Head, t.Turn = t.Head+1, t.Turn+1
	}
	return heads
}

func (h *head) output(reader int) int { return h.Head*len(h.readers) + reader }

// stateIn returns the head's part of an [N,H,K,V] operand.
func (h *head) stateIn(o *call.Operand) simd.View {
	return o.Matrix(h.N, h.Head).Columns(h.Col, h.Cols)
}

func (h *head) forget() {
	clear(h.readers)
	h.operands, h.wantsGates = operands{readers: h.readers[:0]}, false
}

// A band is the heads of a task.
type band []*head

// A direction is the way that a sweep runs through time.
type direction bool

const forwards, backwards direction = true, false

// sweep yields each tile for each head in turn. It first calls prefetch for the
// visit after that one, with the row that its tile starts at in the sweep's order.
func (b band) sweep(dir direction, prefetch func(h *head, row int)) iter.Seq2[*head, int] {
	return func(yield func(*head, int) bool) {
		tiles, row := &b[0].tiles, 0
		for i := range tiles.count {
			if dir == backwards {
				i = tiles.count - 1 - i
			}
			_, n := tiles.tile(i)
			for next, h := range b {
				h.DropPrefetches()
				if next++; next == len(b) {
					next, row = 0, row+n
				}
				prefetch(b[next], row)
				if !yield(h, i) {
					return
				}
			}
		}
	}
}

// prefetchInputs queues a tile of what every sweep reads.
func (h *head) prefetchInputs(row int) {
	for i := range h.readers {
		h.prefetch(row, &h.readers[i].o, &h.readers[i].q)
	}
	h.prefetch(row, &h.v, &h.k, &h.g)
}

func (h *head) prefetch(row int, views ...*simd.View) {
	for _, v := range views {
		h.Prefetch(v, row, tileSize)
	}
}
