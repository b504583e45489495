package scan

// With more workers than heads, two workers can share a task of the backward pass. One runs the
// Keys sweep while the other runs the Queries sweep. That takes a rule whose sweeps pass nothing
// on to each other, apart from the terms of the gates' gradient. Those are stored, and added up
// afterwards in the usual order, so the bits are those of a single worker.

// canPairWorkers reports whether each task of the plan can have two of so many workers.
func (j *job) canPairWorkers(workers int) bool {
	independent := len(j.op.Scratch) == 0
	needsBoth := j.needs(&j.op.Keys) && j.needs(&j.op.Queries)
	return independent && needsBoth && workers >= 2*j.plan.tasks && j.plan.tasks > 0
}

func (j *job) backwardInPairs() {
	sweeps := 2 * j.plan.tasks
	j.run((*pairedSweeps)(j), sweeps, sweeps)
	j.scheduler().Run((*pairedSums)(j), j.plan.tasks, j.plan.tasks)
}

// pair returns the two workers of a task. They hold its scratch from its sweeps until its sums,
// whichever goroutines run those.
func (j *job) pair(task int) (keys, queries *worker) { return j.workers[2*task], j.workers[2*task+1] }

// pairedSweeps is a job as two sweeps for each task.
type pairedSweeps job

// Do runs the Keys sweep of a task if i is even, and its Queries sweep if i is odd.
func (sweeps *pairedSweeps) Do(_, i int) {
	j := (*job)(sweeps)
	defer j.progress.Finish(i)

	task, w := i/2, j.workers[i]
	w.startBackward(j.plan.task(task), turn{task: i, previous: i - 2})
	keys, _ := j.pair(task)
	if w == keys {
		keyTerms, _ := w.bindGateGradients()
		w.runKeys(keyTerms)
	} else {
		w.runQueries(w.bindStoredTerms())
	}
}

// pairedSums is a job as the tasks that finish what each pair of sweeps has left.
type pairedSums job

// Do computes the gates' gradient, and stores the rest.
func (sums *pairedSums) Do(_, task int) {
	keys, queries := (*job)(sums).pair(task)
	keys.sumStoredTerms(queries)
	keys.finishBackward()
}
