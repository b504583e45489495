package work

import (
	"cmp"
	"runtime"
	"slices"

	"github.com/linattn/linattn/internal/call"
)

// A Task is a band of neighbouring heads of one sequence, or some of the columns
// of one head.
type Task struct {
	call.Sequence
	N           int // the sequence's number
	Head, Heads int
	Col, Cols   int
	Turn        int // the first head's place among all heads of the plan, for a [Relay]
}

// A Plan divides a problem into tasks. The longest sequences come first, so that
// short ones fill the gaps at the end, and a sequence's heads are in order.
type Plan struct {
	Tasks, Workers int
	Longest        int // tokens in the longest sequence
	Band           int // heads in the largest task

	order       []int
	bands       int // in a sequence
	parts, cols int // each state is cut into parts of cols columns
}

// Limits bound what [Plan.Divide] may choose.
type Limits struct {
	Workers int  // 0 for as many as the problem is worth
	Band    int  // heads in one task
	Open    int  // heads in progress over all workers, unless there are more workers; 0 for any
	Columns bool // whether a state may be cut by columns
}

// workerCost is how many state elements a worker must have to visit before
// waking it saves time.
const workerCost = 1 << 21

// Divide plans p.
func (pl *Plan) Divide(p *call.Problem, limits Limits) {
	pl.order = pl.order[:0]
	for n := range p.N {
		pl.order = append(pl.order, n)
	}
	slices.SortFunc(pl.order, func(a, b int) int { return cmp.Compare(p.Sequence(b).Len, p.Sequence(a).Len) })
	pl.Longest = 0
	if p.N > 0 {
		pl.Longest = p.Sequence(pl.order[0]).Len
	}

	workers := limits.Workers
	if workers == 0 {
		// Loading and storing a state costs about as much as two tokens.
		cost := float64(p.B*p.T+2*p.N) * float64(p.Ho) * float64(p.K*p.V)
		workers = int(min(1+cost/workerCost, 1<<20))
	}
	if workers > 1 {
		workers = min(workers, runtime.GOMAXPROCS(0))
	}
	band := min(limits.Band, p.H)
	if limits.Open > 0 {
		band = min(band, limits.Open/workers)
	}
	pl.Band, pl.cols = max(band, 1), p.V
	if workers > 1 && pl.Longest > 0 {
		pl.balance(p, workers, limits.Columns)
	}
	pl.bands, pl.parts = ceilDiv(p.H, pl.Band), ceilDiv(p.V, pl.cols)
	pl.Tasks = p.N * pl.bands * pl.parts
	pl.Workers = max(min(workers, pl.Tasks), 1)
}

// balance makes the tasks smaller where that should let the workers finish sooner.
func (pl *Plan) balance(p *call.Problem, workers int, columns bool) {
	// Costs are in columns of one state. Every part of a head repeats the work on
	// queries, keys and gates, and every task pays for finding its pages.
	const perHead, perTask, granule = 24, 16, 32
	sequences := float64(p.B*p.T) / float64(pl.Longest)
	time := func(band, cols int) int {
		tasks := int(sequences*float64(ceilDiv(p.H, band)*ceilDiv(p.V, cols)) + 0.5)
		return ceilDiv(tasks, workers) * (band*(cols+perHead) + perTask)
	}
	try := func(band, cols int) {
		if time(band, cols) < time(pl.Band, pl.cols) {
			pl.Band, pl.cols = band, cols
		}
	}
	for band := pl.Band - 1; band >= 1; band-- {
		try(band, p.V)
	}
	for parts := 2; columns && parts <= workers; parts++ {
		try(1, min(ceilDiv(p.V, parts*granule)*granule, p.V))
	}
}

// Task returns the ith task.
func (pl *Plan) Task(p *call.Problem, i int) Task {
	band, col := i/pl.parts, i%pl.parts*pl.cols
	place, head := band/pl.bands, band%pl.bands*pl.Band
	n := pl.order[place]
	return Task{p.Sequence(n), n, head, min(pl.Band, p.H-head), col, min(pl.cols, p.V-col), place*p.H + head}
}

func ceilDiv(a, b int) int { return (a + b - 1) / b }
