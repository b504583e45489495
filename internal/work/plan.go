package work

import (
	"cmp"
	"runtime"
	"slices"

	"github.com/linattn/linattn/internal/call"
)

// A Task is one state of one sequence, or some of that state's columns.
type Task struct {
	call.Sequence
	N, Head   int // which state
	Col, Cols int
}

// A Plan divides a problem into tasks. The longest sequences come first, so that
// short ones fill the gaps at the end, and a sequence's heads are consecutive.
type Plan struct {
	Tasks, Workers int
	Longest        int // tokens in the longest sequence

	order       []int
	parts, cols int // each state is cut into parts of cols columns
}

// workerCost is how many state elements a worker must have to visit before
// waking it saves time.
const workerCost = 1 << 21

// Divide plans p for at most the given number of workers; with 0 it chooses. If
// columns is true, it may cut states by columns to keep the workers busy.
func (pl *Plan) Divide(p *call.Problem, workers int, columns bool) {
	pl.order = pl.order[:0]
	for n := range p.N {
		pl.order = append(pl.order, n)
	}
	slices.SortFunc(pl.order, func(a, b int) int { return cmp.Compare(p.Sequence(b).Len, p.Sequence(a).Len) })
	pl.Longest = 0
	if p.N > 0 {
		pl.Longest = p.Sequence(pl.order[0]).Len
	}

	if workers == 0 {
		// Loading and storing a state costs about as much as two tokens.
		cost := float64(p.B*p.T+2*p.N) * float64(p.Ho) * float64(p.K*p.V)
		workers = int(min(1+cost/workerCost, 1<<20))
	}
	if workers > 1 {
		workers = min(workers, runtime.GOMAXPROCS(0))
	}
	pl.cols = p.V
	if columns && workers > 1 && pl.Longest > 0 {
		pl.cols = bestColumns(p.V, float64(p.B*p.T)*float64(p.H)/float64(pl.Longest), workers)
	}
	pl.parts = (p.V + pl.cols - 1) / pl.cols
	pl.Tasks = p.N * p.H * pl.parts
	pl.Workers = max(min(workers, pl.Tasks), 1)
}

// bestColumns returns the width of a part that should finish soonest. load is the
// total work in units of the longest sequence's work on one state.
func bestColumns(v int, load float64, workers int) int {
	// Every part repeats the work on queries, keys and gates, worth this many columns.
	const repeated, granule = 24, 32
	time := func(cols int) int {
		parts := (v + cols - 1) / cols
		rounds := (int(load*float64(parts)+0.5) + workers - 1) / workers
		return rounds * (cols + repeated)
	}
	best := v
	for parts := 2; parts <= workers; parts++ {
		if cols := ((v+parts-1)/parts + granule - 1) / granule * granule; cols < v && time(cols) < time(best) {
			best = cols
		}
	}
	return best
}

// Task returns the ith task.
func (pl *Plan) Task(p *call.Problem, i int) Task {
	state, col := i/pl.parts, i%pl.parts*pl.cols
	n := pl.order[state/p.H]
	return Task{p.Sequence(n), n, state % p.H, col, min(pl.cols, p.V-col)}
}
