package scan

import (
	"runtime"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/linattn/linattn/internal/rule"
)

func packed(heads, width int, lengths ...int) *rule.Problem {
	p := &rule.Problem{B: 1, N: len(lengths), H: heads, Ho: heads, K: width, V: width, Offsets: []int{0}}
	for _, n := range lengths {
		p.T += n
		p.Offsets = append(p.Offsets, p.T)
	}
	return p
}

func TestPlanCoversEveryColumnOnce(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		upTo := func(lo, hi int) int { return rapid.IntRange(lo, hi).Draw(t, "n") }
		p := packed(upTo(1, 9), upTo(1, 200), rapid.SliceOfN(rapid.IntRange(0, []int{1, 5000}[upTo(0, 1)]), 1, 4).Draw(t, "lengths")...)
		var pl plan
		pl.divide(p, p.V, limits{workers: upTo(1, 16), heads: upTo(0, 8), columns: upTo(0, 1) == 1, steps: true})
		visits := make([]int, p.N*p.H*p.V)
		for i := range pl.tasks {
			task := pl.task(i)
			for cell := range task.heads * task.cols {
				visits[(task.sequence*p.H+task.firstHead+cell/task.cols)*p.V+task.firstCol+cell%task.cols]++
			}
		}
		require.Equal(t, slices.Repeat([]int{1}, len(visits)), visits)
	})
}

// The busiest worker must get little more than an even share, if each takes the
// next task when it is free.
func TestPlanKeepsWorkersBusy(t *testing.T) {
	for name, c := range map[string]struct {
		*rule.Problem
		workers int
	}{
		"one head":       {packed(1, 256, 4096), 2},
		"standard":       {packed(16, 128, 4096), 16},
		"longest last":   {packed(8, 64, 3, 40, 1, 300, 500, 7000), 4},
		"prefill, steps": {packed(16, 128, append(slices.Repeat([]int{1}, 64), 4096)...), 16},
		"steps":          {packed(16, 128, 1, 1), 8},
		"one long, many": {packed(1, 128, append(slices.Repeat([]int{10}, 100), 9000)...), 2},
	} {
		var pl plan
		pl.divide(c.Problem, c.V, limits{workers: c.workers, heads: 8, columns: true, steps: true})
		loads := make([]int, pl.workers)
		for i := range pl.tasks {
			task := pl.task(i)
			loads[slices.Index(loads, slices.Min(loads))] += c.Sequence(task.sequence).Len * task.heads * task.cols
		}
		require.InEpsilon(t, c.T*c.H*c.V/c.workers, slices.Max(loads), 0.1, name)
	}
}

func TestSmallCallsGetOneWorker(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(16))
	for tokens, want := range map[int]int{1: 1, 4096: 16} {
		j := job{arguments: arguments{Problem: packed(16, 128, tokens), rows: 128, cols: 128}}
		require.Equal(t, want, j.workerCount())
	}
}
