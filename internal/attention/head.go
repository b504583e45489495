package attention

import (
	"cmp"
	"iter"
	"slices"

	"github.com/linattn/linattn/internal/operand"
	"github.com/linattn/linattn/internal/rule"
	"github.com/linattn/linattn/internal/simd"
	"github.com/linattn/linattn/internal/work"
)

// A headJob has a task for each output head of each sequence. It runs the work in which a
// tile depends on the others, or adds to the same gradients as they do.
type headJob struct {
	crew
	problem *rule.Problem
	do      func(*head)
	order   []int // the sequences, longest first
	scratch []head

	// Output heads that share an input add up its gradient in float32, one after another.
	sums       [rule.Inputs]operand.Operand
	sumBuffers [rule.Inputs]simd.Buffer
	progress   work.Progress
}

// A head is the task that a worker is doing, and that worker's scratch for such tasks.
type head struct {
	*worker
	job *headJob

	task, sequence, outputHead int
	tokens, keys               int // how many queries and keys the sequence has

	backward backwardScratch
	solution solution
}

// eachHead calls do on each output head of each sequence.
func eachHead(p *rule.Problem, opt rule.Options, do func(*head)) {
	j := headJobs.Get().(*headJob)
	j.call = callOf(p)
	j.problem = p
	j.do = do
	j.orderSequences()
	for id := range rule.Inputs {
		if p.Gradients[id].Present() && p.Heads(id) < p.Ho {
			j.sums[id] = p.Gradients[id].Float32(&j.sumBuffers[id])
		}
	}
	tasks, workers := p.N*p.Ho, j.hire(opt.Kernels, opt.Workers)
	j.scratch = work.Grown(j.scratch, workers)
	j.progress.Reset(tasks)
	j.runner.Run(j, tasks, workers)

	// A job that waits for reuse must not keep the caller's tensors alive.
	j.source, j.problem = nil, nil
	clear(j.sums[:])
	headJobs.Put(j)
}

func (j *headJob) orderSequences() {
	j.order = j.order[:0]
	for sequence := range j.sequences {
		j.order = append(j.order, sequence)
	}
	pairs := func(sequence int) float64 {
		queries, keys := j.source.lengths(sequence)
		return float64(queries) * float64(keys)
	}
	slices.SortFunc(j.order, func(a, b int) int { return cmp.Compare(pairs(b), pairs(a)) })
}

// Do runs one task.
func (j *headJob) Do(worker, task int) {
	h := &j.scratch[worker]
	h.worker = &j.workers[worker]
	h.job = j
	h.task = task
	h.sequence, h.outputHead = j.order[task/j.problem.Ho], task%j.problem.Ho
	h.tokens, h.keys = j.source.lengths(h.sequence)
	if h.keys > 0 {
		j.do(h)
	}
	j.progress.Finish(task)
}

// group returns the head's queries, of which the first sees so many keys.
func (h *head) group(firstSees int) group {
	return group{
		sequence:    h.sequence,
		head:        h.outputHead / h.readers,
		firstReader: h.outputHead,
		readers:     1,
		firstSees:   firstSees,
	}
}

// view returns the head's part of a tensor that is shaped like the operand id.
func (h *head) view(o *operand.Operand, id rule.ID) simd.View {
	p := h.job.problem
	tokens := p.Sequence(h.sequence)
	if id == rule.K || id == rule.V {
		tokens = p.KeySequence(h.sequence)
	}
	return o.Tokens(tokens, h.outputHead/h.sharers(id))
}

// sharers returns how many output heads share each head of an operand.
func (h *head) sharers(id rule.ID) int { return h.job.problem.Ho / h.job.problem.Heads(id) }

// load fills dst with the head's tokens of an input, from first on.
func (h *head) load(dst simd.Mat, id rule.ID, first int) {
	view := h.view(&h.job.problem.Values[id], id)
	view.Load(h.Kernels, dst, first)
}

// wants reports whether the call has a destination for the gradient at an input.
func (h *head) wants(id rule.ID) bool { return h.job.problem.Gradients[id].Present() }

// storeGradient adds scale·own, the head's own part, to the gradient at an input. It overwrites own.
func (h *head) storeGradient(id rule.ID, own simd.Mat, scale float64) {
	if !h.wants(id) {
		return
	}
	turn, turns := h.outputHead%h.sharers(id), h.sharers(id)
	if turn > 0 {
		h.job.progress.Await(h.task-1, 1)
	}
	sum := h.view(&h.job.sums[id], id)
	dst := sum
	if turn == turns-1 {
		dst = h.view(&h.job.problem.Gradients[id], id)
	}
	for first, rows := range bandsOf(own) {
		h.Kernels.Scale(rows, rows, float32(scale))
		if turn > 0 {
			earlier := h.spare.Mat(rows.Rows, rows.Cols)
			sum.Load(h.Kernels, earlier, first)
			h.Kernels.Add(rows, earlier, rows)
		}
		dst.Store(h.Kernels, first, rows)
	}
}

// bandsOf yields the rows of m a band at a time, and where each band starts.
func bandsOf(m simd.Mat) iter.Seq2[int, simd.Mat] {
	return func(yield func(int, simd.Mat) bool) {
		for first := 0; first < m.Rows; first += bandKeys {
			if !yield(first, bandAt(m, first)) {
				return
			}
		}
	}
}

// bandAt returns the band of m's rows that starts at first.
func bandAt(m simd.Mat, first int) simd.Mat { return m.RowRange(first, min(bandKeys, m.Rows-first)) }
