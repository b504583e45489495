package scan

import (
	"math"
	"slices"

	"github.com/linattn/linattn/internal/operand"
	"github.com/linattn/linattn/internal/rule"
	"github.com/linattn/linattn/internal/simd"
	"github.com/linattn/linattn/internal/work"
)

func (j *job) backward() {
	j.bindPartialSums()
	states := j.N * j.H
	j.gammaSums = slices.Grow(j.gammaSums[:0], states)[:states]
	workers := j.workerCount()
	heads := min(j.headsPerTask(), j.headsInMemory(workers))
	j.plan.divide(j.Problem, j.cols, limits{workers: workers, heads: heads})
	stretches := j.chooseStretches(workers)
	switch {
	case stretches <= 2 && j.canPairWorkers(workers): // a pair is as fast as two stretches, and needs no scouts
		j.backwardInPairs()
	case stretches > 1:
		j.backwardInStretches(workers)
	default:
		j.run((*backwardTasks)(j), j.plan.tasks, j.plan.workers)
	}
	j.storeGammaGradient()
}

// headsInMemory returns how many heads each worker has room to keep from one sweep to the next.
func (j *job) headsInMemory(workers int) int {
	// Every worker may use this many floats, however small the call is.
	const leastFloats = 1 << 19
	tokens := float64(j.T)
	inputs := float64(j.B) * tokens * (float64(j.Hq+j.Hk)*float64(j.K) + float64(j.H)*float64(j.V))
	budget := max(j.op.Memory*inputs/float64(workers), leastFloats)

	state := float64(j.stateFloats())
	floatsPerHead := 2 * state // the state and the gradient at it
	if j.wants(DG) {
		tokensPerCheckpoint := j.tilesPerCheckpoint() * min(j.chunk, TileSize)
		checkpoints := float64(work.CeilDiv(j.T, tokensPerCheckpoint) + j.tokensApart())
		floatsPerHead += checkpoints * state
		if !j.op.hasQueries() {
			floatsPerHead += checkpoints*state + tokens*float64(j.GateWidth) // the record of the Values sweep
		}
	}
	for n := range j.op.Scratch {
		s := Scratch + Stream(n)
		floatsPerHead += tokens * float64(j.layouts[s].width*j.copies(s, j.Readers()))
	}
	return int(min(budget/floatsPerHead, math.MaxInt32))
}

// needs reports whether the call wants any gradient that a sweep is for.
func (j *job) needs(s *Sweep) bool { return slices.ContainsFunc(s.For, j.wants) }

// needsKeys reports whether the call needs the Keys sweep, which also gives the gradient at the initial state.
func (j *job) needsKeys() bool { return j.needs(&j.op.Keys) || j.wants(DState) }

// backwardTiling returns the tiles of a sequence of so many tokens.
func (j *job) backwardTiling(tokens int) tiling {
	return newTiling(tokens, min(tokens, j.tokensApart()), j.chunk)
}

func (op *Operator) hasQueries() bool { return op.Queries.New != nil }

// backwardTasks is a job as the tasks of its backward pass.
type backwardTasks job

// Do runs the sweeps that a task needs.
func (tasks *backwardTasks) Do(worker, i int) {
	j := (*job)(tasks)
	defer j.progress.Finish(i)

	w := j.workers[worker]
	w.startBackward(j.plan.task(i), turn{task: i, previous: i - 1})
	w.backward()
}

// backward does the whole backward pass of the worker's task.
func (w *worker) backward() {
	j := w.job
	w.bindScratch()
	keyTerms, queryTerms := w.bindGateGradients()
	if j.needs(&j.op.Values) {
		w.runValues()
	}
	w.runKeysAndQueries(keyTerms, queryTerms)
	if !j.op.hasQueries() {
		w.sumStoredTerms(w)
	}
	w.finishBackward()
}

func (w *worker) runKeysAndQueries(keyTerms, queryTerms termCollector) {
	j := w.job
	if j.needsKeys() {
		w.runKeys(keyTerms)
	}
	// The gradient at the initial state is set aside, since its destination may be the initial
	// state itself, which the last sweep has yet to read.
	w.swapStates()
	if j.needs(&j.op.Queries) {
		w.runQueries(queryTerms)
	}
	w.swapStates()
}

// bindTask points w at the whole sequence of a task.
func (w *worker) bindTask(task task) {
	j := w.job
	w.task = task
	tokens := j.Sequence(task.sequence)
	w.bind(tokens, j.Readers())
	w.tiles = j.backwardTiling(tokens.Len)
	w.stretch = w.tiles.whole()
}

// startBackward readies w for the sweeps of a task.
func (w *worker) startBackward(task task, t turn) {
	w.bindTask(task)
	w.turn = t
	w.turn.progress = &w.job.progress
	w.turn.follows = w.bindGroups()
}

func (w *worker) runValues() {
	var terms termCollector = noTerms{}
	if !w.job.op.hasQueries() {
		terms = w.bindStoredTerms()
	}
	w.loadStates(&w.job.Values[rule.State], nil)
	w.run(sweepRun{Sweep: &w.job.op.Values, direction: forwards, terms: terms, turn: &w.turn})
}

// runKeys leaves the gradient at the initial state in each head's stored matrices.
func (w *worker) runKeys(terms termCollector) {
	from := w.stretch.gradient
	w.loadStates(&w.job.Gradients[rule.FinalState], from)
	w.run(sweepRun{
		Sweep:          &w.job.op.Keys,
		direction:      backwards,
		from:           from,
		needsLastState: true,
		terms:          terms,
		turn:           &w.turn,
	})
}

func (w *worker) runQueries(terms termCollector) {
	from := w.stretch.state
	w.loadStates(&w.job.Values[rule.State], from)
	w.run(sweepRun{Sweep: &w.job.op.Queries, direction: forwards, from: from, terms: terms, turn: &w.turn})
}

// finishBackward stores the gradients at the initial states, and the heads' parts of Gamma's.
func (w *worker) finishBackward() {
	j := w.job
	w.storeStateGradients()
	for _, h := range w.heads {
		j.gammaSums[w.task.sequence*j.H+h.index] = sumInOrder(h.gateGradient.totals)
	}
}

func (w *worker) storeStateGradients() {
	for _, h := range w.heads {
		w.storeState(h, w.stateIn(&w.job.Gradients[rule.State], w.task.sequence, h.index))
	}
}

// loadStates starts each head from its part of an operand, or from zeros if that is nil.
// If there is a waypoint, the task's only head starts from that instead.
func (w *worker) loadStates(states *operand.Operand, from *waypoint) {
	if from != nil {
		w.loadState(w.heads[0], simd.AsView(from.stored))
		return
	}
	for _, h := range w.heads {
		w.loadState(h, w.stateIn(states, w.task.sequence, h.index))
	}
}

func (w *worker) swapStates() {
	for _, h := range w.heads {
		for _, part := range h.states {
			part.swap()
		}
	}
}

// bindScratch gives each head the streams that its sweeps pass on to each other.
func (w *worker) bindScratch() {
	for _, h := range w.heads {
		for n := range w.job.op.Scratch {
			s := Scratch + Stream(n)
			for r := range w.job.copies(s, w.job.Readers()) {
				rows := dense(&h.scratchBuffers[n][r], w.tokens.Len, w.job.layouts[s].width)
				h.views[s.Of(r).index()] = simd.AsView(rows)
			}
		}
	}
}

// storeGammaGradient adds up each head's sequences, in a fixed order.
func (j *job) storeGammaGradient() {
	dst := &j.Gradients[rule.Gamma]
	if !dst.Present() {
		return
	}
	for head := range j.H {
		var sum float64
		for n := range j.N {
			sum += j.gammaSums[n*j.H+head]
		}
		dst.SetScalar(head, float32(sum))
	}
}
