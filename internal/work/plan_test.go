package work_test

import (
	"runtime"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/linattn/linattn/internal/call"
	"github.com/linattn/linattn/internal/work"
)

func packed(heads, width int, lengths ...int) *call.Problem {
	p := &call.Problem{B: 1, N: len(lengths), H: heads, Ho: heads, K: width, V: width, Offsets: []int{0}}
	for _, n := range lengths {
		p.T += n
		p.Offsets = append(p.Offsets, p.T)
	}
	return p
}

func TestPlanCoversEveryColumnOnce(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(16))
	rapid.Check(t, func(t *rapid.T) {
		upTo := func(lo, hi int) int { return rapid.IntRange(lo, hi).Draw(t, "n") }
		p := packed(upTo(1, 9), upTo(1, 200), rapid.SliceOfN(rapid.IntRange(0, 5000), 1, 4).Draw(t, "lengths")...)
		var plan work.Plan
		plan.Divide(p, work.Limits{Workers: upTo(0, 16), Band: upTo(0, 8), Open: upTo(0, 8), Columns: upTo(0, 1) == 1})
		visits := make([]int, p.N*p.H*p.V)
		for i := range plan.Tasks {
			task := plan.Task(p, i)
			for cell := range task.Heads * task.Cols {
				visits[(task.N*p.H+task.Head+cell/task.Cols)*p.V+task.Col+cell%task.Cols]++
			}
		}
		require.Equal(t, slices.Repeat([]int{1}, len(visits)), visits)
	})
}

// The busiest worker must get little more than an even share, if each takes the
// next task when it is free.
func TestPlanKeepsWorkersBusy(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(16))
	for name, c := range map[string]struct {
		*call.Problem
		workers int
	}{
		"one head":       {packed(1, 256, 4096), 2},
		"standard":       {packed(16, 128, 4096), 16},
		"longest last":   {packed(8, 64, 3, 40, 1, 300, 500, 7000), 4},
		"one long, many": {packed(1, 128, append(slices.Repeat([]int{10}, 100), 9000)...), 2},
	} {
		var plan work.Plan
		plan.Divide(c.Problem, work.Limits{Workers: c.workers, Band: 8, Columns: true})
		loads := make([]int, plan.Workers)
		for i := range plan.Tasks {
			task := plan.Task(c.Problem, i)
			loads[slices.Index(loads, slices.Min(loads))] += task.Len * task.Heads * task.Cols
		}
		require.InEpsilon(t, c.T*c.H*c.V/c.workers, slices.Max(loads), 0.1, name)
	}
}

func TestSmallCallsGetOneWorker(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(16))
	var plan work.Plan
	plan.Divide(packed(16, 128, 1), work.Limits{})
	require.Equal(t, 1, plan.Workers)
	plan.Divide(packed(16, 128, 4096), work.Limits{})
	require.Equal(t, 16, plan.Workers)
}
