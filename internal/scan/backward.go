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
	if j.canPairWorkers(workers) {
		j.backwardInPairs()
	} else {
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

func (op *Operator) hasQueries() bool { return op.Queries.New != nil }

// backwardTasks is a job as the tasks of its backward pass.
type backwardTasks job

// Do runs the sweeps that a task needs.
func (tasks *backwardTasks) Do(worker, i int) {
	j := (*job)(tasks)
	defer j.progress.Finish(i)

	w := j.workers[worker]
	w.startBackward(i, turn{task: i, previous: i - 1})
	keyTerms, queryTerms := w.bindGateGradients()

	if j.needs(&j.op.Values) {
		w.runValues()
	}
	if j.needs(&j.op.Keys) || j.wants(DState) {
		w.runKeys(keyTerms)
	}
	// The gradient at the initial state is set aside, since its destination may be the initial
	// state itself, which the last sweep has yet to read.
	w.swapStates()
	if j.needs(&j.op.Queries) {
		w.runQueries(queryTerms)
	}
	w.swapStates()
	if !j.op.hasQueries() {
		w.sumStoredTerms(w)
	}
	w.finishBackward()
}

// startBackward readies w for the sweeps of a task.
func (w *worker) startBackward(task int, t turn) {
	j := w.job
	w.task = j.plan.task(task)
	tokens := j.Sequence(w.task.sequence)
	w.bind(tokens, j.Readers())
	w.tiles = newTiling(tokens.Len, min(tokens.Len, j.tokensApart()), j.chunk)
	w.bindScratch()
	w.turn = t
	w.turn.progress = &j.progress
	w.turn.follows = w.bindGroups()
}

func (w *worker) runValues() {
	var terms termCollector = noTerms{}
	if !w.job.op.hasQueries() {
		terms = w.bindStoredTerms()
	}
	w.loadStates(&w.job.Values[rule.State])
	w.run(sweepRun{Sweep: &w.job.op.Values, direction: forwards, terms: terms, turn: &w.turn})
}

// runKeys leaves the gradient at the initial state in each head's stored matrices.
func (w *worker) runKeys(terms termCollector) {
	w.loadStates(&w.job.Gradients[rule.FinalState])
	w.run(sweepRun{Sweep: &w.job.op.Keys, direction: backwards, needsLastState: true, terms: terms, turn: &w.turn})
}

func (w *worker) runQueries(terms termCollector) {
	w.loadStates(&w.job.Values[rule.State])
	w.run(sweepRun{Sweep: &w.job.op.Queries, direction: forwards, terms: terms, turn: &w.turn})
}

// finishBackward stores the gradients at the initial states, and the heads' parts of Gamma's.
func (w *worker) finishBackward() {
	j, sequence := w.job, w.task.sequence
	for _, h := range w.heads {
		w.storeState(h, w.stateIn(&j.Gradients[rule.State], sequence, h.index))
		j.gammaSums[sequence*j.H+h.index] = h.gateGradient.total
	}
}

// loadStates starts each head from its part of an operand, or from zeros if that is nil.
func (w *worker) loadStates(states *operand.Operand) {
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
