package scan

import (
	"cmp"
	"sync/atomic"

	"github.com/linattn/linattn/internal/call"
	"github.com/linattn/linattn/internal/operand/route"
	"github.com/linattn/linattn/internal/simd"
	"github.com/linattn/linattn/internal/work"
)

// A job is one call in progress, and the memory that later calls reuse.
type job struct {
	op *Operator
	arguments
	plan    plan
	runner  work.Runner
	workers []*worker
	illegal atomic.Bool // a gate or β is

	route route.Plan
	saved simd.Buffer // copies of the route's saved slots

	progress       work.Progress
	partialBuffers [call.Inputs]simd.Buffer // behind partial, for 16-bit gradients
	gammaSums      []float64                // [N,H]
}

// arguments is the part of a job that belongs to one call, and points at its memory.
type arguments struct {
	call.Problem
	options        Options
	chunk          int
	widths, groups [streams]int              // see measureStreams
	partial        [call.Inputs]call.Operand // where a group of heads keeps its sum between tasks
}

func (op *Operator) newJob(opt Options) *job {
	j, ok := op.jobs.Get().(*job)
	if !ok {
		j = &job{op: op}
	}
	j.options, j.chunk = opt, min(cmp.Or(opt.ChunkSize, TileSize), cmp.Or(op.LongestChunk, maxChunk))
	return j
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

// run plans the call and does its tasks.
func (j *job) run(tasks work.Job, limits limits) {
	j.plan.divide(&j.Problem, limits)
	j.progress.Reset(j.plan.tasks)
	j.workers = grown(j.workers, j.plan.workers)
	for _, w := range j.workers {
		w.join(j)
	}
	j.runner.Run(tasks, j.plan.tasks, j.plan.workers)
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

func ceilDiv(a, b int) int { return (a + b - 1) / b }
