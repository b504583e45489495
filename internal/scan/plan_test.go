package scan

import (
	"runtime"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/linattn/linattn/internal/rule"
)

// packed returns a problem with square states, and sequences of these lengths.
func packed(heads, width int, lengths []int) *rule.Problem {
	p := &rule.Problem{B: 1, N: len(lengths), H: heads, Ho: heads, K: width, V: width, Offsets: []int{0}}
	for _, length := range lengths {
		p.T += length
		p.Offsets = append(p.Offsets, p.T)
	}
	return p
}

func TestPlanCoversEveryColumnOnce(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		longest := rapid.SampledFrom([]int{1, 5000}).Draw(t, "longest") // a call of steps is planned apart
		lengths := rapid.SliceOfN(rapid.IntRange(0, longest), 1, 4).Draw(t, "lengths")
		heads := rapid.IntRange(1, 9).Draw(t, "heads")
		width := rapid.IntRange(1, 200).Draw(t, "width")
		var pl plan
		pl.divide(packed(heads, width, lengths), width, limits{
			workers: rapid.IntRange(1, 16).Draw(t, "workers"),
			heads:   rapid.IntRange(0, 8).Draw(t, "heads in a task"),
			columns: rapid.Bool().Draw(t, "split by columns"),
			steps:   true,
		})

		visits := make([]int, len(lengths)*heads*width)
		for i := range pl.tasks {
			task := pl.task(i)
			for head := range task.heads {
				state := task.sequence*heads + task.firstHead + head
				for col := range task.cols {
					visits[state*width+task.firstCol+col]++
				}
			}
		}
		require.Equal(t, slices.Repeat([]int{1}, len(visits)), visits)
	})
}

// The busiest worker must get little more than an even share, if each takes the
// next task when it is free.
func TestPlanKeepsWorkersBusy(t *testing.T) {
	stepsAndPrefill := append(slices.Repeat([]int{1}, 64), 4096)
	manyShortAndOneLong := append(slices.Repeat([]int{10}, 100), 9000)
	for name, c := range map[string]struct {
		heads, width, workers int
		lengths               []int
	}{
		"one head":       {heads: 1, width: 256, workers: 2, lengths: []int{4096}},
		"standard":       {heads: 16, width: 128, workers: 16, lengths: []int{4096}},
		"longest last":   {heads: 8, width: 64, workers: 4, lengths: []int{3, 40, 1, 300, 500, 7000}},
		"prefill, steps": {heads: 16, width: 128, workers: 16, lengths: stepsAndPrefill},
		"steps":          {heads: 16, width: 128, workers: 8, lengths: []int{1, 1}},
		"one long, many": {heads: 1, width: 128, workers: 2, lengths: manyShortAndOneLong},
	} {
		p := packed(c.heads, c.width, c.lengths)
		var pl plan
		pl.divide(p, c.width, limits{workers: c.workers, heads: 8, columns: true, steps: true})

		loads := make([]int, pl.workers)
		for i := range pl.tasks {
			task := pl.task(i)
			firstFree := slices.Index(loads, slices.Min(loads))
			loads[firstFree] += c.lengths[task.sequence] * task.heads * task.cols
		}
		evenShare := p.T * c.heads * c.width / c.workers
		require.InEpsilon(t, evenShare, slices.Max(loads), 0.1, name)
	}
}

func TestSmallCallsGetOneWorker(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(16))
	for tokens, want := range map[int]int{1: 1, 4096: 16} {
		j := job{arguments: arguments{Problem: packed(16, 128, []int{tokens}), rows: 128, cols: 128}}
		require.Equal(t, want, j.workerCount())
	}
}
