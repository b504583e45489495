package scan

import (
	"slices"

	"github.com/linattn/linattn/internal/call"
	"github.com/linattn/linattn/internal/simd"
)

func (j *job) backward() {
	for _, s := range sharedGradients {
		if id := sources[s].id; j.operand(s).Present() && j.groups[s] > 1 {
			j.partial[id] = j.Gradients[id].Float32(&j.partialBuffers[id])
		}
	}
	j.gammaSums = slices.Grow(j.gammaSums[:0], j.N*j.H)[:j.N*j.H]
	workers := j.workerCount()
	j.run((*backwardTasks)(j), limits{workers: workers, heads: min(j.headsPerTask(), j.headsInMemory(workers))})
}

// headsInMemory returns how many heads each worker has room to keep between sweeps.
func (j *job) headsInMemory(workers int) int {
	const leastFloats = 1 << 19 // for each worker
	tokens := float64(j.T)
	floats := float64(2 * simd.PanelFloats(j.K, j.V))
	if j.wants(DG) {
		floats += float64(ceilDiv(j.T, j.checkpointTiles()*min(j.chunk, TileSize))+j.lastTokens()) * float64(simd.PanelFloats(j.K, j.V))
	}
	for s := Solved; s < gateTerms; s++ {
		if j.keeps(s) {
			floats += tokens * float64(j.widths[s])
		}
	}
	inputs := float64(j.B) * tokens * (float64(j.Hq+j.Hk)*float64(j.K) + float64(j.H)*float64(j.V))
	return int(min(max(j.op.Memory*inputs/float64(workers), leastFloats)/floats, 1<<20))
}

// lastTokens returns how many tokens at the end of a sequence need a chunk of their own: see gateGradient.
func (j *job) lastTokens() int {
	if j.Gradients[call.FinalState].Present() {
		return 1
	}
	return 0
}

// keeps reports whether the backward pass uses a stream of scratch.
func (j *job) keeps(s Stream) bool { return slices.Contains(j.op.Queries.Uses, s) }

// needs reports whether the call wants any gradient that a sweep is for.
func (j *job) needs(p *Pass) bool { return slices.ContainsFunc(p.For, j.wants) }

type backwardTasks job

func (tasks *backwardTasks) Do(worker, i int) {
	j := (*job)(tasks)
	w, op, dState := j.workers[worker], j.op, &j.Gradients[call.State]
	w.task, w.readers = j.plan.task(&j.Problem, i), j.Readers()
	tokens := j.Sequence(w.sequence)
	w.bind(tokens, min(tokens.Len, j.lastTokens()))
	w.bindScratch()
	turn := w.bindGroups(i)
	defer j.progress.Finish(i)

	if j.needs(&op.Values) {
		w.withTerms = false
		w.startAll(forwards, &j.Values[call.State])
		for tile := range w.sweep(&op.Values, forwards) {
			w.visit(tile, false)
		}
	}

	w.withTerms = j.wants(DG) && w.tokens.Len > 0
	if j.needs(&op.Keys) || dState.Present() {
		w.startAll(backwards, &j.Gradients[call.FinalState])
		for tile := range w.sweep(&op.Keys, backwards) {
			turn.await()
			w.visit(tile, true)
			turn.pass()
			w.saveCheckpoint(tile)
		}
		// Its destination may be the initial state, which the last sweep has yet to read.
		for _, h := range w.heads {
			h.state.copyTo(&w.Tile, &h.state.stored)
			h.gradient, h.state.stored = h.state.stored, h.gradient
		}
	}

	if j.needs(&op.Queries) {
		w.startAll(forwards, &j.Values[call.State])
		for tile := range w.sweep(&op.Queries, forwards) {
			w.passCheckpoint(tile)
			turn.await()
			w.visit(tile, false)
			turn.pass()
		}
		w.finishGateGradients()
	}

	for _, h := range w.heads {
		h.gradient.Store(w.stateIn(dState, w.sequence, h))
		j.gammaSums[w.sequence*j.H+h.index] = h.gateGrads.total
	}
}

func (w *worker) startAll(dir direction, initial *call.Operand) {
	for _, h := range w.heads {
		w.start(h, dir)
		h.state.load(&w.Tile, w.stateIn(initial, w.sequence, h))
	}
}

// bindScratch gives each head the streams that its sweeps pass on.
func (w *worker) bindScratch() {
	for _, h := range w.heads {
		for s := Solved; s < gateTerms; s++ {
			if w.job.keeps(s) {
				h.rows[s] = simd.AsView(w.scratchRows(h, s, w.lead+w.tokens.Len))
			}
		}
		w.bindGateGradient(h)
	}
}

func (w *worker) scratchRows(h *head, s Stream, rows int) simd.Mat {
	width := w.job.widths[s]
	return simd.MatOf(h.scratch[s-Solved].Floats(rows*width), rows, width, width)
}
