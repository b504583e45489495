package gla

import (
	"slices"
	"sync"
	"sync/atomic"

	"github.com/linattn/linattn/internal/call"
	"github.com/linattn/linattn/internal/simd"
	"github.com/linattn/linattn/internal/work"
)

// A job is one call in progress, and the memory that later calls reuse.
type job struct {
	arguments
	plan    work.Plan
	crew    work.Crew
	workers []*worker
	illegal atomic.Bool // a gate is positive or NaN

	relay          work.Relay
	wideDQ, wideDK simd.Buffer // behind partialQ and partialK for 16-bit results
	gammaSums      []float64   // [N,H]
}

// arguments is the part of a job that points at the caller's memory.
type arguments struct {
	call.Problem
	chunk, maxWorkers  int
	out, gradOut       call.Results
	gradIn             call.Tensors
	partialQ, partialK call.Operand // where shared heads add up their gradients
}

var jobs = sync.Pool{New: func() any { return new(job) }}

func newJob() *job { return jobs.Get().(*job) }

func (j *job) release() {
	j.arguments = arguments{}
	for _, w := range j.workers {
		w.forget()
	}
	jobs.Put(j)
}

// run gives every worker room for a chunk with this many writers for each
// token, and runs the plan.
func (j *job) run(pass work.Job, writers int) {
	for len(j.workers) < j.plan.Workers {
		j.workers = append(j.workers, &worker{job: j})
	}
	for _, w := range j.workers[:j.plan.Workers] {
		w.resize(j.K, j.V, j.GateWidth, min(j.chunk, j.plan.Longest)*writers)
	}
	j.crew.Run(pass, j.plan.Tasks, j.plan.Workers)
}

// A worker runs one task at a time.
type worker struct {
	job *job
	recurrence
	head
	gateGradient
}

// A head is the inputs of one task, with a row for each token.
type head struct {
	work.Task
	k, v, g simd.View
	gamma   float32
	readers []reader
	tiles   tiling
}

// A reader is an output head that reads the task's state.
type reader struct {
	q     simd.View
	o     simd.View // the output, or its gradient
	index int       // of the head of Q
}

// begin points the worker at a task. out is O, or its gradient.
func (w *worker) begin(task int, out *call.Operand) {
	j, t := w.job, w.job.plan.Task(&w.job.Problem, task)
	w.Task, w.gamma = t, j.In.Gamma.Scalar(t.Head)
	w.k = j.In.K.Tokens(t.Sequence, j.KeyHead(t.Head))
	w.v = j.In.V.Tokens(t.Sequence, t.Head).Columns(t.Col, t.Cols)
	w.g = j.In.G.Tokens(t.Sequence, t.Head)
	w.readers = slices.Grow(w.readers[:0], j.Readers())[:j.Readers()]
	for i := range w.readers {
		r, output := &w.readers[i], t.Head*len(w.readers)+i
		r.index = j.QueryHead(output)
		r.q = j.In.Q.Tokens(t.Sequence, r.index)
		r.o = out.Tokens(t.Sequence, output).Columns(t.Col, t.Cols)
	}
	w.narrow(t.Cols)
}

// stateIn returns the task's part of an [N,H,K,V] operand.
func (w *worker) stateIn(o *call.Operand) simd.View {
	return o.Matrix(w.N, w.Head).Columns(w.Col, w.Cols)
}

// forget drops every reference to the caller's memory.
func (w *worker) forget() {
	clear(w.readers)
	w.head, w.queryTerms, w.dg = head{readers: w.readers[:0]}, simd.View{}, simd.View{}
}
