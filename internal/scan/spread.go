package scan

import (
	"slices"

	"github.com/linattn/linattn/internal/rule"
	"github.com/linattn/linattn/internal/simd"
	"github.com/linattn/linattn/internal/work"
)

// A spread shares the backward pass of each long head between many workers, in two rounds.
//
// Taking S or dS through time never mixes their columns, but most gradients are sums over those.
// So in the first round, scouts each take some columns through the whole sequence. They compute no
// gradient, and leave a waypoint at each border between two stretches of time. In the second round,
// each task runs the usual sweeps on all the columns of one stretch, starting from those waypoints.
//
// No sum changes its order, so the bits are those of a single worker. The price is the scouts'
// work, which a call pays only if it has workers that would otherwise be idle.
type spread struct {
	length int        // of a stretch, in tiles
	heads  []*cutHead // of the sequences that have several stretches, in the plan's order
	places []place    // of all the stretches
}

// A place says which stretch of which sequence a task has.
type place struct {
	rank    int // of the sequence in the plan's order
	stretch int
}

// A cutHead is what the tasks of one head share, if its sequence has several stretches.
type cutHead struct {
	borders []*border // border n comes after stretch n
	scratch [maxScratch]simd.Mat
	totals  []float64 // as in [gateGradient]

	scratchBuffers [maxScratch]simd.Buffer
}

// A border has S and dS between two stretches.
type border struct{ state, gradient waypoint }

// chooseStretches sets the length of a stretch for so many workers, and returns how many stretches
// the longest sequence then has.
func (j *job) chooseStretches(workers int) int {
	if j.plan.longest == 0 || !j.op.hasQueries() {
		return 1
	}
	// All the tokens together are as much work as so many sequences of the longest length. That number is
	// rounded up, unless its fraction is under a quarter, since so little fits between the other tasks.
	const negligibleShare = 0.25
	sequences := int(float64(j.B*j.T)/float64(j.plan.longest) + (1 - negligibleShare))
	ways := workers / sequences / j.H
	if ways < 2 {
		return 1
	}

	// A stretch starts where a chunk does, and where the gates' gradient has a checkpoint.
	tiles := j.backwardTiling(j.plan.longest)
	unit := j.tilesPerCheckpoint()
	for unit%tiles.tilesPerChunk != 0 {
		unit += j.tilesPerCheckpoint()
	}
	j.spread.length = unit * work.CeilDiv(tiles.stretches(unit), ways)
	return tiles.stretches(j.spread.length)
}

func (j *job) backwardInStretches(workers int) {
	j.plan.divide(j.Problem, j.cols, limits{workers: workers, heads: 1, columns: j.op.SplitsByColumns})
	j.cutSequences()

	scouts := 2 * j.scoutsEachWay()
	j.run((*scoutTasks)(j), scouts, min(workers, scouts))
	stretches := len(j.spread.places) * j.H
	j.run((*stretchTasks)(j), stretches, min(workers, stretches))

	for n, cut := range j.spread.heads {
		sequence, head := j.plan.order[n/j.H], n%j.H
		j.gammaSums[sequence*j.H+head] = sumInOrder(cut.totals)
	}
}

// cutSequences lists the stretches, and readies the heads that have several. Those come first,
// since the plan starts with the longest sequence.
func (j *job) cutSequences() {
	s := &j.spread
	s.heads = s.heads[:0]
	s.places = s.places[:0]
	for rank, sequence := range j.plan.order {
		tokens := j.Sequence(sequence).Len
		tiles := j.backwardTiling(tokens)
		stretches := tiles.stretches(s.length)
		for n := range stretches {
			s.places = append(s.places, place{rank: rank, stretch: n})
		}
		if stretches == 1 {
			continue
		}
		s.heads = resized(s.heads, len(s.heads)+j.H)
		for _, cut := range s.heads[rank*j.H:] {
			cut.resize(j, tokens)
		}
	}
}

// resize readies c for a sequence of so many tokens.
func (c *cutHead) resize(j *job, tokens int) {
	tiles := j.backwardTiling(tokens)
	c.borders = resized(c.borders, tiles.stretches(j.spread.length)-1)
	for _, b := range c.borders {
		b.state.resize(j)
		b.gradient.resize(j)
	}
	for n := range j.op.Scratch {
		c.scratch[n] = dense(&c.scratchBuffers[n], tokens, j.layouts[Scratch+Stream(n)].width)
	}
	totals := tiles.stretches(j.tilesPerCheckpoint()) + tiles.apart
	c.totals = slices.Grow(c.totals[:0], totals)[:totals]
}

// stretch returns the nth stretch of a head.
func (c *cutHead) stretch(w *worker, n int) stretch {
	length := w.job.spread.length
	s := stretch{first: n * length, end: w.tiles.count}
	if n > 0 {
		s.state = &c.borders[n-1].state
	}
	if n < len(c.borders) {
		s.end = s.first + length
		s.gradient = &c.borders[n].gradient
	}
	return s
}

// bindScratch gives a worker's only head its columns of the shared scratch. An [Operator] whose
// heads can be cut has no scratch for each reader.
func (c *cutHead) bindScratch(w *worker) {
	for n := range w.job.op.Scratch {
		s := Scratch + Stream(n)
		view := simd.AsView(c.scratch[n])
		if w.job.layouts[s].byColumns {
			view = view.Columns(w.task.firstCol, w.task.cols)
		}
		w.heads[0].views[s.index()] = view
	}
}

// scoutsEachWay returns how many of the plan's tasks are on heads that are cut.
func (j *job) scoutsEachWay() int { return len(j.spread.heads) * j.plan.tasksPerHead() }

// scoutTasks is a job as the tasks of the first round.
type scoutTasks job

// Do takes some columns of one head forwards with S, or backwards with dS.
func (tasks *scoutTasks) Do(worker, i int) {
	j := (*job)(tasks)
	goesForwards := i < j.scoutsEachWay()
	i %= j.scoutsEachWay()

	w, cut := j.workers[worker], j.spread.heads[i/j.plan.tasksPerHead()]
	w.bindTask(j.plan.task(i))
	w.window.scouting = true
	if goesForwards {
		w.scoutForwards(cut)
	} else {
		w.scoutBackwards(cut)
	}
	w.window.scouting = false
}

// scoutForwards saves S at each border. It is the Values sweep, if the rule needs one.
func (w *worker) scoutForwards(cut *cutHead) {
	j := w.job
	sweep := sweepRun{Sweep: &j.op.Values, direction: forwards, terms: noTerms{}}
	findsValues := j.needs(&j.op.Values)
	if !findsValues {
		if !j.needs(&j.op.Queries) {
			return
		}
		sweep.Sweep = &j.op.Queries
	}
	cut.bindScratch(w)
	w.window.readers = 0
	w.loadStates(&j.Values[rule.State], nil)
	w.start(&sweep)
	for n, b := range cut.borders {
		w.cross(&sweep, cut.stretch(w, n))
		b.state.save(w)
	}
	if findsValues {
		w.cross(&sweep, cut.stretch(w, len(cut.borders)))
	}
}

// scoutBackwards saves dS at each border.
func (w *worker) scoutBackwards(cut *cutHead) {
	j := w.job
	if !j.needsKeys() {
		return
	}
	// dS does not depend on the scratch, and the second round stores all that this sweep would.
	clear(w.heads[0].views[Scratch:streams])
	sweep := sweepRun{Sweep: &j.op.Keys, direction: backwards, terms: noTerms{}}
	w.loadStates(&j.Gradients[rule.FinalState], nil)
	w.start(&sweep)
	for n, b := range slices.Backward(cut.borders) {
		w.cross(&sweep, cut.stretch(w, n+1))
		b.gradient.save(w)
	}
}

// stretchTasks is a job as the tasks of the second round. The heads of a stretch are neighbours
// among them, so they take their turns as usual.
type stretchTasks job

// Do computes the gradients of one stretch of one head.
func (tasks *stretchTasks) Do(worker, i int) {
	j := (*job)(tasks)
	defer j.progress.Finish(i)

	w, at, head := j.workers[worker], j.spread.places[i/j.H], i%j.H
	task := task{sequence: j.plan.order[at.rank], firstHead: head, heads: 1, cols: j.cols}
	w.startBackward(task, turn{task: i, previous: i - 1})
	isCut := at.rank*j.H < len(j.spread.heads)
	if !isCut {
		w.backward()
		return
	}

	cut := j.spread.heads[at.rank*j.H+head]
	cut.bindScratch(w)
	w.stretch = cut.stretch(w, at.stretch)
	w.runKeysAndQueries(w.bindGateGradients())
	copy(cut.totals[w.stretch.first/j.tilesPerCheckpoint():], w.heads[0].gateGradient.totals)
	if at.stretch == 0 {
		w.storeStateGradients()
	}
}
