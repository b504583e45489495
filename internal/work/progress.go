package work

import (
	"math"
	"sync"
	"sync/atomic"
)

// Progress lets tasks that run side by side add to a shared result in a fixed order, so that its
// bits do not depend on the workers. Each task takes the same number of turns, and before each it
// waits until the previous task has completed that turn. A [Runner] starts tasks in order, so the
// awaited one is always running or done, and waiting cannot deadlock.
type Progress struct{ tasks []counter }

// A counter is the progress of one task.
type counter struct {
	turns   atomic.Int64 // that the task has completed
	awaited atomic.Int64 // the turns that a sleeping task waits for, or 0
	mutex   sync.Mutex
	reached sync.Cond
}

// headStart is how many turns a task that had to wait lets the other get ahead.
// Without it, the two would sleep and wake at every turn.
const headStart = 4

// Reset readies p for a job of so many tasks, none of which has completed a turn.
func (p *Progress) Reset(tasks int) {
	if len(p.tasks) < tasks {
		p.tasks = make([]counter, tasks)
	}
	for i := range tasks {
		c := &p.tasks[i]
		c.turns.Store(0)
		c.reached.L = &c.mutex
	}
}

// Report announces how many turns a task has completed.
func (p *Progress) Report(task, turns int) { p.tasks[task].report(int64(turns)) }

// Finish announces that a task has completed all its turns.
func (p *Progress) Finish(task int) { p.tasks[task].report(math.MaxInt64) }

func (c *counter) report(turns int64) {
	c.turns.Store(turns)
	awaited := c.awaited.Load()
	if 0 < awaited && awaited <= turns {
		c.mutex.Lock()
		c.reached.Signal()
		c.mutex.Unlock()
	}
}

// Await sleeps until a task has completed so many turns. Only one other may wait for it.
func (p *Progress) Await(task, turns int) {
	c := &p.tasks[task]
	if c.turns.Load() >= int64(turns) {
		return
	}
	c.mutex.Lock()
	defer c.mutex.Unlock()
	awaited := int64(turns) + headStart
	c.awaited.Store(awaited)
	for c.turns.Load() < awaited {
		c.reached.Wait()
	}
	c.awaited.Store(0)
}
