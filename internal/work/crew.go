// Package work spreads the heads of a call over the cores. Its types are meant
// to be kept and reused, so that a warm call on one worker allocates nothing.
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

// A Crew runs jobs, one at a time. The zero value is ready.
type Crew struct {
	next    atomic.Int64
	helpers sync.WaitGroup
}

// Run starts the tasks in order, on the calling goroutine and up to workers-1
// others, and returns when all are done.
func (c *Crew) Run(job Job, tasks, workers int) {
	c.next.Store(0)
	for worker := 1; worker < min(workers, tasks); worker++ {
		c.helpers.Go(func() { c.drain(job, tasks, worker) })
	}
	c.drain(job, tasks, 0)
	c.helpers.Wait()
}

func (c *Crew) drain(job Job, tasks, worker int) {
	for task := c.next.Add(1) - 1; task < int64(tasks); task = c.next.Add(1) - 1 {
		job.Do(worker, int(task))
	}
}

// A Relay lets tasks add to a shared result in a fixed order, so that its bits
// do not depend on the workers, while they run side by side: each follows just
// behind the one before it. That task was started first, so waiting cannot deadlock.
type Relay struct{ passed []atomic.Int64 }

// Reset readies r for a job.
func (r *Relay) Reset(tasks int) {
	if len(r.passed) < tasks {
		r.passed = make([]atomic.Int64, tasks)
	}
	clear(r.passed[:tasks])
}

// Pass announces that a task has reached a positive mark. Its marks must grow.
func (r *Relay) Pass(task, mark int) { r.passed[task].Store(int64(mark)) }

// Follow waits until the task before this one has passed a mark.
func (r *Relay) Follow(task, mark int) {
	for r.passed[task-1].Load() < int64(mark) {
		runtime.Gosched()
	}
}
