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

// A Func is a [Job] that is only a function.
type Func func(worker, task int)

// Do calls f.
func (f Func) Do(worker, task int) { f(worker, task) }

// Workers returns how many workers a call gets if it asks for so many, which is never more than
// GOMAXPROCS. worthwhile is the size of the call, in units of the least work that pays for
// starting a goroutine. A call that asks for 0 gets one worker, and another for each whole unit.
func Workers(asked int, worthwhile float64) int {
	if asked == 0 {
		const moreThanAnyMachine = 1 << 20 // keeps the conversion to int in range
		asked = int(min(1+worthwhile, moreThanAnyMachine))
	}
	if asked == 1 {
		return 1 // without calling GOMAXPROCS, which takes a lock
	}
	if standby.holders.Load() > 0 {
		// A short job is over before a worker without a core gets one. Such a worker would only take
		// time from the others as it polls, and make the caller cut its tasks finer.
		asked = min(asked, runtime.NumCPU())
	}
	return min(asked, runtime.GOMAXPROCS(0))
}

// WorthwhileWorkers returns as many workers as a call of some size pays for, in the units of [Workers].
// That is no more than the limit, unless the limit is 0.
func WorthwhileWorkers(limit int, worthwhile float64) int {
	workers := Workers(0, worthwhile)
	if limit > 0 {
		return min(workers, limit)
	}
	return workers
}

// A Scheduler runs the tasks of a job as a [Runner] does: it starts them in order, on up to so many
// workers, and returns when all are done.
type Scheduler interface {
	Run(job Job, tasks, workers int)
}

// A Runner runs jobs, one at a time. The zero value is ready, and must not be copied once used.
type Runner struct {
	job     Job
	tasks   int
	started atomic.Int64 // how many tasks the workers have claimed
	joined  atomic.Int64 // how many helpers have taken a worker's number
	helpers sync.WaitGroup

	// help is runHelper. Starting a goroutine on a function value that already
	// exists allocates nothing.
	help func()
}

// Run starts the tasks in order, on the calling goroutine and up to workers-1
// others, and returns when all are done.
func (r *Runner) Run(job Job, tasks, workers int) {
	r.job, r.tasks = job, tasks
	defer func() { r.job = nil }()
	r.started.Store(0)
	helpers := min(workers, tasks) - 1
	if helpers > 0 {
		ran := standby.tryRun(r, helpers)
		if ran {
			return
		}
	}
	r.joined.Store(0)
	for range helpers {
		if r.help == nil {
			r.help = r.runHelper
		}
		r.helpers.Add(1)
		go r.help()
	}
	r.drain(0)
	r.helpers.Wait()
}

func (r *Runner) runHelper() {
	defer r.helpers.Done()
	r.drain(int(r.joined.Add(1)))
}

// drain claims and runs tasks until there are none left.
func (r *Runner) drain(worker int) {
	for {
		task := r.started.Add(1) - 1
		if task >= int64(r.tasks) {
			return
		}
		r.job.Do(worker, int(task))
	}
}

// Grown returns scratch with an element for each worker, and keeps those that it had.
func Grown[T any](scratch []T, workers int) []T {
	missing := max(workers-len(scratch), 0)
	return append(scratch, make([]T, missing)...)
}

// CeilDiv returns how many parts of some size it takes to cover a total.
func CeilDiv(total, size int) int { return (total + size - 1) / size }
