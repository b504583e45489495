package work_test

import (
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/require"

	"github.com/linattn/linattn/internal/work"
)

// synctest.Wait returns only once the other goroutine is asleep, so spinning would hang this.
func TestAwaitSleeps(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var (
			p    work.Progress
			woke atomic.Bool
		)
		p.Reset(2)
		p.Report(0, 2)
		p.Await(0, 2)
		go func() {
			p.Await(0, 3)
			woke.Store(true)
		}()
		synctest.Wait()
		require.False(t, woke.Load())
		p.Finish(0)
		synctest.Wait()
		require.True(t, woke.Load())
	})
}

func TestTasksStayInOrder(t *testing.T) {
	const tasks, turns, workers = 8, 500, 5
	var (
		p      work.Progress
		orders [turns][]int // the order in which the tasks took each turn
	)
	p.Reset(tasks)
	takeTurns := work.Func(func(_, task int) {
		for turn := range turns {
			if task > 0 {
				p.Await(task-1, turn+1)
			}
			orders[turn] = append(orders[turn], task)
			p.Report(task, turn+1)
		}
		p.Finish(task)
	})
	new(work.Runner).Run(takeTurns, tasks, workers)
	for _, order := range orders {
		require.Equal(t, []int{0, 1, 2, 3, 4, 5, 6, 7}, order)
	}
}
