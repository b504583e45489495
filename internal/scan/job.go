package scan

import (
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

// release drops every reference to the caller's memory, and keeps j for reuse.
func (j *job) release() {
	j.arguments = arguments{}
	for _, w := range j.workers {
		for _, h := range w.heads {
			h.forget()
		}
		w.heads = w.heads[:0]
	}
	jobs.Put(j)
}

// band returns how many heads a task should run side by side. Neighbouring heads
// share pages, and finding a page can cost as much as a third of the arithmetic
// on one head's row of it. All their states must stay in the L2 cache.
func (j *job) band() int {
	const floatsInL2, floatsInPage = 80 << 10, 1 << 10
	if j.T <= tileSize {
		return 1
	}
	return min(floatsInL2/(j.K*j.V+j.chunk*(j.K+j.V)), ceilDiv(floatsInPage, min(j.K, j.V)))
}

// run gives every head room for a chunk with this many writes for each token,
// and runs the plan.
func (j *job) run(pass work.Job, writes int) {
	rows := min(j.chunk, j.plan.Longest)*writes + simd.Quad // the last tile is padded
	j.workers = grown(j.workers, max(len(j.workers), j.plan.Workers))
	for _, w := range j.workers[:j.plan.Workers] {
		w.resize(j.K, j.V, rows)
		w.heads = grown(w.heads, j.plan.Band)
		for _, h := range w.heads {
			h.job = j
			h.resize(&w.workspace, j.K, j.V, j.GateWidth, rows)
		}
	}
	j.crew.Run(pass, j.plan.Tasks, j.plan.Workers)
}

// grown returns s with length n, reusing what it held before and making the rest.
func grown[T any](s []*T, n int) []*T {
	for s = s[:cap(s)]; len(s) < n; {
		s = append(s, nil)
	}
	for i := range s[:n] {
		if s[i] == nil {
			s[i] = new(T)
		}
	}
	return s[:n]
}
