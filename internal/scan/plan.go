package scan

import (
	"cmp"
	"math/bits"
	"slices"

	"github.com/linattn/linattn/internal/call"
	"github.com/linattn/linattn/internal/simd"
	"github.com/linattn/linattn/internal/work"
)

// A task is some neighbouring heads of one sequence, or some of the columns of one head.
type task struct {
	sequence    int
	head, heads int
	col, cols   int
}

// A plan divides a problem into tasks. The longest sequences come first, so that
// short ones fill the gaps at the end, and a sequence's heads are in order.
type plan struct {
	tasks, workers int
	longest        int // tokens in the longest sequence
	heads, cols    int // of the largest task

	order []int
}

// limits bound what a plan may choose.
type limits struct {
	workers   int
	heads     int  // in one task
	columns   bool // whether a state may be cut by columns
	steps     bool // whether a sequence of one token is a step, whose states need not stay in the cache
	skipEmpty bool // whether sequences with no tokens need no task
}

// workerCount returns how many workers the call gets.
func (j *job) workerCount() int {
	// Waking a worker pays once it has this many state elements to visit. Loading and
	// storing a state costs about as much as two tokens.
	const elementsPerWorker = 1 << 21
	return work.Workers(j.options.Workers, float64(j.B*j.T+2*min(j.N, j.B*j.T))*float64(j.Ho)*float64(j.K*j.V)/elementsPerWorker)
}

// headsPerTask returns how many heads should go through time side by side.
// Neighbours may share Q and K, and they share pages: finding a page can cost a
// third as much as the arithmetic on one head's row of it. All their states must
// stay in the L2 cache.
func (j *job) headsPerTask() int {
	const floatsInL2, floatsInPage = 80 << 10, 1 << 10
	floats := j.K * j.V
	if j.chunk > TileSize {
		floats += j.chunk * (j.K + j.V)
	}
	return min(floatsInL2/floats, ceilDiv(floatsInPage, min(j.K, j.V)))
}

func (pl *plan) divide(p *call.Problem, limits limits) {
	pl.order = pl.order[:0]
	for n := range p.N {
		if !limits.skipEmpty || p.Sequence(n).Len > 0 {
			pl.order = append(pl.order, n)
		}
	}
	slices.SortFunc(pl.order, func(a, b int) int { return cmp.Or(p.Sequence(b).Len-p.Sequence(a).Len, a-b) })
	pl.longest = 0
	if len(pl.order) > 0 {
		pl.longest = p.Sequence(pl.order[0]).Len
	}

	if limits.steps && pl.longest == 1 {
		limits.heads = 32 // enough to make a task's own cost small
	}

	// A power of two splits the fewest groups of heads between tasks.
	pl.heads, pl.cols = min(1<<(bits.Len(uint(max(limits.heads, 1)))-1), p.H), p.V
	if limits.workers > 1 && pl.longest > 0 {
		pl.balance(p, limits)
	}
	pl.tasks = len(pl.order) * ceilDiv(p.H, pl.heads) * ceilDiv(p.V, pl.cols)
	pl.workers = max(min(limits.workers, pl.tasks), 1)
}

// balance makes the tasks smaller where that should let the workers finish sooner.
func (pl *plan) balance(p *call.Problem, limits limits) {
	// Costs are in columns of one state. Every part of a head repeats the work on
	// queries, keys and gates, and every task pays for finding its pages.
	const perHead, perTask = 24, 16
	sequences := float64(p.B*p.T) / float64(pl.longest)
	time := func(heads, cols int) int {
		tasks := int(sequences*float64(ceilDiv(p.H, heads)*ceilDiv(p.V, cols)) + 0.5)
		return ceilDiv(tasks, limits.workers) * (heads*(cols+perHead) + perTask)
	}
	try := func(heads, cols int) {
		if time(heads, cols) < time(pl.heads, pl.cols) {
			pl.heads, pl.cols = heads, cols
		}
	}
	for heads := pl.heads - 1; heads >= 1; heads-- {
		try(heads, p.V)
	}
	for parts := 2; limits.columns && parts <= limits.workers; parts++ {
		try(1, min(ceilDiv(p.V, parts*simd.PanelCols)*simd.PanelCols, p.V))
	}
}

// task returns the ith task.
func (pl *plan) task(p *call.Problem, i int) task {
	parts, groups := ceilDiv(p.V, pl.cols), ceilDiv(p.H, pl.heads)
	place, head, col := i/parts/groups, i/parts%groups*pl.heads, i%parts*pl.cols
	return task{pl.order[place], head, min(pl.heads, p.H-head), col, min(pl.cols, p.V-col)}
}
