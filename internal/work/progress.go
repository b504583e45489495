package work

import (
	"math"
	"sync"
	"sync/atomic"
)

// Progress lets tasks that run side by side add to a shared result in a fixed order, so that its
// bits do not depend on the workers. Each task goes through the same steps, and before each it
// waits until the previous task has completed that step. A [Runner] starts tasks in order, so the
// awaited one is always running or done, and waiting cannot deadlock.
type Progress struct{ tasks []counter }

// A counter is the progress of one task.
type counter struct {
	steps   atomic.Int64 // that the task has completed
	awaited atomic.Int64 // the steps that a sleeping task waits for, or 0
	mutex   sync.Mutex
	reached sync.Cond
}

// headStart is how many steps a task that had to wait lets the other get ahead.
// Without it, the two would sleep and wake at every step.
const headStart = 4

// Reset readies p for a job of so many tasks, none of which has completed a step.
func (p *Progress) Reset(tasks int) {
	if len(p.tasks) < tasks {
		p.tasks = make([]counter, tasks)
	}
	for i := range tasks {
		c := &p.tasks[i]
		c.steps.Store(0)
		c.reached.L = &c.mutex
	}
}

// Report announces how many steps a task has completed.
func (p *Progress) Report(task, steps int) { p.tasks[task].report(int64(steps)) }

// Finish announces that a task has completed all its steps.
func (p *Progress) Finish(task int) { p.tasks[task].report(math.MaxInt64) }

func (c *counter) report(steps int64) {
	c.steps.Store(steps)
	awaited := c.awaited.Load()
	if 0 < awaited && awaited <= steps {
		c.mutex.Lock()
		c.reached.Signal()
		c.mutex.Unlock()
	}
}

// Await sleeps until a task has completed so many steps. Only one other may wait for it.
func (p *Progress) Await(task, steps int) {
	c := &p.tasks[task]
	if c.steps.Load() >= int64(steps) {
		return
	}
	c.mutex.Lock()
	defer c.mutex.Unlock()
	awaited := int64(steps) + headStart
	c.awaited.Store(awaited)
	for c.steps.Load() < awaited {
		c.reached.Wait()
	}
	c.awaited.Store(0)
}
