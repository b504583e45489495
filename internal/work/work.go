// Package work spreads numbered tasks over the cores. Its types are meant to be
// kept and reused, so that a warm call on one worker allocates nothing.
package work

import (
	"runtime"
	"sync"
	"sync/atomic"
)

// A Job is a set of numbered tasks.
type Job interface {
	// Do runs a task. No two calls with the same worker run at once.
	Do(worker, task int)
}

// A Func is a Job.
type Func func(worker, task int)

// Do calls f.
func (f Func) Do(worker, task int) { f(worker, task) }

// Workers returns how many workers a call gets if it asks for so many. With 0 it
// gets as many as would each have enough to do, which may be a fraction.
func Workers(asked int, worthwhile float64) int {
	if asked == 0 {
		asked = int(min(1+worthwhile, 1<<20))
	}
	if asked == 1 {
		return 1 // GOMAXPROCS takes a lock
	}
	return min(asked, runtime.GOMAXPROCS(0))
}

// A Runner runs jobs, one at a time. The zero value is ready.
type Runner struct {
	next    atomic.Int64
	helpers sync.WaitGroup
}

// Run starts the tasks in order, on the calling goroutine and up to workers-1
// others, and returns when all are done.
func (r *Runner) Run(job Job, tasks, workers int) {
	r.next.Store(0)
	for worker := 1; worker < min(workers, tasks); worker++ {
		r.helpers.Go(func() { r.drain(job, tasks, worker) })
	}
	r.drain(job, tasks, 0)
	r.helpers.Wait()
}

func (r *Runner) drain(job Job, tasks, worker int) {
	for task := r.next.Add(1) - 1; task < int64(tasks); task = r.next.Add(1) - 1 {
		job.Do(worker, int(task))
	}
}

// Grown returns scratch with an element for each worker, and keeps those that it had.
func Grown[T any](scratch []T, workers int) []T {
	return append(scratch, make([]T, max(workers-len(scratch), 0))...)
}

// CeilDiv returns how many parts of some size it takes to cover a total.
func CeilDiv(total, size int) int { return (total + size - 1) / size }
