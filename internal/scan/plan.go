package scan

import (
	"cmp"
	"math/bits"
	"slices"

	"github.com/linattn/linattn/internal/rule"
	"github.com/linattn/linattn/internal/simd"
	"github.com/linattn/linattn/internal/work"
)

// A task is some neighbouring heads of one sequence, or some of the columns of one head.
type task struct {
	sequence         int
	firstHead, heads int
	firstCol, cols   int
}

// A plan divides a problem into tasks. The longest sequences come first, so that short ones
// fill the gaps at the end. A sequence's heads are in order.
type plan struct {
	tasks, workers int
	longest        int // tokens in the longest sequence

	whole   size // of one sequence
	largest size // of a task
	order   []int
}

// A size is an amount of state: so many columns, of so many heads.
type size struct{ heads, cols int }

// tasksOf returns how many tasks of some size it takes to cover s.
func (s size) tasksOf(task size) int {
	return work.CeilDiv(s.heads, task.heads) * work.CeilDiv(s.cols, task.cols)
}

// limits bound what a plan may choose.
type limits struct {
	workers   int
	heads     int  // in one task
	columns   bool // whether a state may be cut by columns
	steps     bool // whether a sequence of one token is a step, whose states need not stay in the cache
	skipEmpty bool // whether a sequence with no tokens needs no task
}

// headsPerStep is enough heads to make the cost of starting a task small beside their steps.
const headsPerStep = 32

// divide plans a problem whose states have so many columns.
func (pl *plan) divide(p *rule.Problem, cols int, limits limits) {
	pl.orderSequences(p, limits.skipEmpty)

	heads := max(limits.heads, 1)
	if limits.steps && pl.longest == 1 {
		heads = headsPerStep
	}
	// Rounding down to a power of two splits the fewest groups of heads between tasks.
	heads = 1 << (bits.Len(uint(heads)) - 1)

	pl.whole = size{heads: p.H, cols: cols}
	pl.largest = size{heads: min(heads, p.H), cols: cols}
	if limits.workers > 1 && pl.longest > 0 {
		pl.balance(p, limits)
	}
	pl.tasks = len(pl.order) * pl.whole.tasksOf(pl.largest)
	pl.workers = max(min(limits.workers, pl.tasks), 1)
}

func (pl *plan) orderSequences(p *rule.Problem, skipEmpty bool) {
	length := func(n int) int { return p.Sequence(n).Len }
	pl.order = pl.order[:0]
	pl.longest = 0
	for n := range p.N {
		if !skipEmpty || length(n) > 0 {
			pl.order = append(pl.order, n)
			pl.longest = max(pl.longest, length(n))
		}
	}
	slices.SortFunc(pl.order, func(a, b int) int { return cmp.Or(length(b)-length(a), a-b) })
}

// balance makes the tasks smaller where that should let the workers finish sooner.
func (pl *plan) balance(p *rule.Problem, limits limits) {
	// Costs are in columns of one state. Every slice of a head repeats the work on queries, keys
	// and gates, and every task pays for finding its pages.
	const costOfHead, costOfTask = 24, 16
	// Short sequences count as fractions of the longest.
	sequences := float64(p.B*p.T) / float64(pl.longest)
	duration := func(task size) int {
		tasks := int(sequences*float64(pl.whole.tasksOf(task)) + 0.5)
		rounds := work.CeilDiv(tasks, limits.workers)
		return rounds * (task.heads*(task.cols+costOfHead) + costOfTask)
	}
	try := func(task size) {
		if duration(task) < duration(pl.largest) {
			pl.largest = task
		}
	}

	for heads := pl.largest.heads - 1; heads >= 1; heads-- {
		try(size{heads: heads, cols: pl.whole.cols})
	}
	if !limits.columns {
		return
	}
	for ways := 2; ways <= limits.workers; ways++ {
		panels := work.CeilDiv(pl.whole.cols, ways*simd.PanelCols)
		try(size{heads: 1, cols: min(panels*simd.PanelCols, pl.whole.cols)})
	}
}

// tasksPerHead returns into how many tasks the columns of a head are cut.
func (pl *plan) tasksPerHead() int { return work.CeilDiv(pl.whole.cols, pl.largest.cols) }

// task returns the ith task.
func (pl *plan) task(i int) task {
	perSequence := pl.whole.tasksOf(pl.largest)
	perHead := pl.tasksPerHead()
	within := i % perSequence
	firstHead := within / perHead * pl.largest.heads
	firstCol := within % perHead * pl.largest.cols
	return task{
		sequence:  pl.order[i/perSequence],
		firstHead: firstHead,
		heads:     min(pl.largest.heads, pl.whole.heads-firstHead),
		firstCol:  firstCol,
		cols:      min(pl.largest.cols, pl.whole.cols-firstCol),
	}
}
