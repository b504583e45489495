package work

import (
	"runtime"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestHeldHelpersRunEachTaskOnceAndThenExit(t *testing.T) {
	const workers, tasks, nestedTasks = 4, 9, 3
	Hold()
	var runner Runner
	for round := range 200 {
		var runs [tasks]int
		var busy [workers]atomic.Int32
		var nestedRuns, overlaps atomic.Int32
		runner.Run(Func(func(worker, task int) {
			overlaps.Add(busy[worker].Add(1) - 1)
			runs[task]++
			var nested Runner
			nested.Run(Func(func(int, int) { nestedRuns.Add(1) }), nestedTasks, 2)
			runtime.Gosched()
			busy[worker].Add(-1)
		}), tasks, 1+round%workers)

		require.Equal(t, [tasks]int{1, 1, 1, 1, 1, 1, 1, 1, 1}, runs)
		require.EqualValues(t, tasks*nestedTasks, nestedRuns.Load())
		require.Zero(t, overlaps.Load())
	}
	Release()
	require.Eventually(t, func() bool { return standby.awake.Load() == 0 }, time.Minute, time.Millisecond)
}

func TestOnlyAHoldLimitsTheWorkersToTheCores(t *testing.T) {
	many := runtime.NumCPU() + 3
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(many))
	require.Equal(t, many, Workers(many+1, 0))
	Hold()
	defer Release()
	require.Equal(t, runtime.NumCPU(), Workers(many, 0))
}

func TestOnlyASingleHoldMakesWorkersCheap(t *testing.T) {
	const halfAUnit = 0.5
	require.Equal(t, 1, HeldWorkers(0, halfAUnit))
	Hold()
	defer Release()
	require.Equal(t, Workers(5, 0), HeldWorkers(0, halfAUnit))
	require.Equal(t, 1, HeldWorkers(1, halfAUnit))

	var duringAJob [2]int
	new(Runner).Run(Func(func(_, task int) { duringAJob[task] = HeldWorkers(0, halfAUnit) }), 2, 2)
	require.Equal(t, [2]int{1, 1}, duringAJob)

	Hold()
	defer Release()
	require.Equal(t, 1, HeldWorkers(0, halfAUnit))
}

// Each task waits for all the others to start, so the job ends only if every helper comes.
func TestAHeldJobGetsAllItsHelpers(t *testing.T) {
	const workers = 3
	Hold()
	defer Release()
	var runner Runner
	for range 100 {
		var started atomic.Int32
		runner.Run(Func(func(int, int) {
			started.Add(1)
			for started.Load() < workers {
				runtime.Gosched()
			}
		}), workers, workers)
		require.EqualValues(t, workers, started.Load())
	}
}
