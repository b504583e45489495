package work

import "sync"

// A Pool runs the tasks of one kind of call, and keeps the workers' scratch from one call to
// the next. The zero value is ready, and any number of goroutines may use it at once.
type Pool[Call, Scratch any] struct{ idle sync.Pool }

// Run calls do for each task, as [Runner.Run] would, with a copy of the call that all tasks
// share and with the scratch of the task's worker. If do is a method expression and not a
// closure, a warm call on one worker allocates nothing.
func (p *Pool[Call, Scratch]) Run(do func(*Call, *Scratch, int), call Call, tasks, workers int) {
	job, ok := p.idle.Get().(*pooledJob[Call, Scratch])
	if !ok {
		job = new(pooledJob[Call, Scratch])
	}
	job.do = do
	job.call = call
	job.scratch = Grown(job.scratch, workers)
	job.runner.Run(job, tasks, workers)

	// An idle job must not keep the caller's memory alive.
	var none Call
	job.call = none
	p.idle.Put(job)
}

type pooledJob[Call, Scratch any] struct {
	do      func(call *Call, scratch *Scratch, task int)
	call    Call
	scratch []Scratch // for each worker
	runner  Runner
}

func (j *pooledJob[Call, Scratch]) Do(worker, task int) { j.do(&j.call, &j.scratch[worker], task) }
