package scan

import (
	"cmp"

	"github.com/linattn/linattn/internal/operand"
	"github.com/linattn/linattn/internal/operand/route"
	"github.com/linattn/linattn/internal/rule"
	"github.com/linattn/linattn/internal/simd"
	"github.com/linattn/linattn/internal/work"
)

// A job is one call in progress, and the memory that later calls reuse.
type job struct {
	op *Operator
	arguments
	parts   []columns // of a state
	plan    plan
	runner  work.Runner
	workers []*worker

	// These are for Serve.
	saved       []float32 // copies of the slots that one sequence reads and another writes
	savedBuffer simd.Buffer

	// These are for the backward pass.
	progress       work.Progress
	spread         spread
	partialBuffers [rule.Vectors]simd.Buffer // the memory of partial, for 16-bit gradients
	gammaSums      []float64                 // [N,H] each sequence's part of Gamma's gradient
}

// arguments is the part of a job that belongs to one call, and points at its memory.
type arguments struct {
	*rule.Problem
	options    rule.Options
	route      *route.Plan // or nil if there is no pool
	chunk      int         // tokens
	rows, cols int         // of a state
	layouts    [streams]layout

	// partial is where a group of heads keeps the sum of its gradients from one task to the next.
	partial [rule.Vectors]operand.Operand
}

func (op *Operator) newJob(p *rule.Problem, opt rule.Options) *job {
	j, ok := op.jobs.Get().(*job)
	if !ok {
		j = &job{op: op}
	}
	j.Problem = p
	j.options = opt
	j.chunk = min(cmp.Or(opt.ChunkSize, TileSize), cmp.Or(op.LongestChunk, rule.MaxChunk))
	rowAxis, columnAxis := j.stateAxes()
	j.rows = rowAxis.Length(p)
	j.cols = columnAxis.Length(p)
	j.findParts()
	j.findLayouts()
	return j
}

// stateAxes returns the axes of the state as the recurrence sees it.
func (j *job) stateAxes() (rows, cols *rule.Axis) {
	axes := j.Rule.Operands[rule.State].Axes
	if j.op.Transposed {
		return axes[3], axes[2]
	}
	return axes[2], axes[3]
}

// stateIn returns one state of an [N,H,·,·] operand, as the recurrence sees it.
func (j *job) stateIn(states *operand.Operand, slot, head int) simd.View {
	if j.op.Transposed {
		return states.Matrix(slot, head).Transposed()
	}
	return states.Matrix(slot, head)
}

// findParts divides the state's columns.
func (j *job) findParts() {
	j.parts = j.parts[:0]
	if j.op.Parts == nil {
		j.parts = append(j.parts, columns{count: j.cols})
	}
	first := 0
	for _, axis := range j.op.Parts {
		part := columns{first: first, count: axis.Length(j.Problem)}
		j.parts = append(j.parts, part)
		first += part.count
	}
}

// stateFloats returns the memory that the parts of one state take in scratch.
func (j *job) stateFloats() int {
	floats := 0
	for _, part := range j.parts {
		floats += simd.PanelFloats(j.rows, part.count)
	}
	return floats
}

// release drops every reference to the caller's memory, and keeps j for reuse.
func (j *job) release() {
	j.arguments = arguments{}
	for _, w := range j.workers {
		w.forget()
	}
	j.workers = j.workers[:0]
	j.op.jobs.Put(j)
}

// run does so many tasks, on so many workers.
func (j *job) run(job work.Job, tasks, workers int) {
	j.progress.Reset(tasks)
	// An earlier round of this call may have had more workers, which release must still find.
	j.workers = resized(j.workers, max(workers, len(j.workers)))
	for _, w := range j.workers {
		w.join(j)
	}
	j.scheduler().Run(job, tasks, workers)
}

func (j *job) scheduler() work.Scheduler {
	if j.options.Scheduler != nil {
		return j.options.Scheduler
	}
	return &j.runner
}

// workerCount returns how many workers the call gets.
func (j *job) workerCount() int {
	// Waking a worker pays once it has this many elements of state to visit.
	const elementsPerWorker = 1 << 21
	// Loading and storing a state costs about as much as this many tokens.
	const tokensPerState = 2
	tokens := j.B * j.T
	visits := float64(tokens+tokensPerState*min(j.N, tokens)) * float64(j.Ho)
	return work.HeldWorkers(j.options.Workers, visits*float64(j.rows*j.cols)/elementsPerWorker)
}

// headsPerTask returns how many heads should go through time side by side.
//
// Neighbouring heads may share Q and K, and they share pages: finding a page can cost a third as
// much as the arithmetic on one head's row of it. So more is better, until their rows fill a
// page or their states fill the L2 cache.
func (j *job) headsPerTask() int {
	const floatsInL2, floatsInPage = 80 << 10, 1 << 10
	floats := j.rows * j.cols
	if j.chunk > TileSize {
		floats += j.chunk * (j.rows + j.cols) // each head keeps its chunk's keys and values
	}
	return min(floatsInL2/floats, work.CeilDiv(floatsInPage, min(j.K, j.V)))
}

// resized returns s with length n. It keeps every value that s has ever pointed to, since
// those hold scratch, and makes new ones for the rest.
func resized[T any](s []*T, n int) []*T {
	s = work.Grown(s[:cap(s)], n)[:n]
	for i := range s {
		if s[i] == nil {
			s[i] = new(T)
		}
	}
	return s
}
