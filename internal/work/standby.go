package work

import (
	"runtime"
	"sync"
	"sync/atomic"
	"time"
)

// Hold announces many short jobs in a row, such as the hundred products of a model's step. Waking a
// thread can take longer than such a job. So until the matching [Release], a helper that has
// finished one job stays awake for a moment, and watches for the next.
//
// That happens only while there is a single holder. Several would keep the cores busy anyway.
//
// During a hold, [Workers] gives no more workers than the machine has cores.
func Hold() { standby.holders.Add(1) }

// Release ends a [Hold]. The helpers then exit.
func Release() { standby.holders.Add(-1) }

// HeldWorkers is like [Workers], but gives more workers while there is a single holder whose helpers are free.
// Those are awake already, so less work pays for each. It is for the jobs of a model's step, such as updating
// a state, that are too small to wake a thread for.
func HeldWorkers(asked int, worthwhile float64) int {
	const helpersPerUnit = 8
	helpersAreFree := standby.isOpen() && !standby.taken.Load()
	if helpersAreFree {
		worthwhile *= helpersPerUnit
	}
	return Workers(asked, worthwhile)
}

// A board is where one job at a time is offered to the helpers that are awake.
type board struct {
	holders atomic.Int32
	taken   atomic.Bool // by the goroutine that offers a job

	// A helper may read this only while it has a seat.
	runner *Runner

	seats atomic.Int32 // that are still free; each is the number of a worker
	awake atomic.Int32 // helpers

	// Both of these count the seats whose work is not done. The first can be polled.
	unfinished atomic.Int32
	finished   sync.WaitGroup
}

var standby board

func (b *board) isOpen() bool { return b.holders.Load() == 1 }

// tryRun runs a runner's job with up to so many helpers, unless the board is closed or has another job.
func (b *board) tryRun(r *Runner, helpers int) (ran bool) {
	if !b.isOpen() {
		return false
	}
	wasTaken := b.taken.Swap(true)
	if wasTaken {
		return false
	}
	b.runner = r
	b.countUnfinished(helpers)
	b.seats.Store(int32(helpers))
	missing := helpers - int(b.awake.Load())
	for range missing {
		b.awake.Add(1)
		go watchStandby()
	}
	r.drain(0)

	// Every task has started, so there is no need to wait for a helper that has not come yet.
	emptySeats := b.seats.Swap(0)
	b.countUnfinished(-int(emptySeats))

	// The caller keeps its core meanwhile. Another program that got it would hold it long past the job's end.
	poll(runtime.Gosched, func() bool { return b.unfinished.Load() == 0 })
	b.finished.Wait()
	b.runner = nil
	b.taken.Store(false)
	return true
}

func (b *board) countUnfinished(change int) {
	b.finished.Add(change)
	b.unfinished.Add(int32(change))
}

// watchStandby is the life of a helper. It has no arguments, so starting it allocates nothing.
func watchStandby() {
	b := &standby
	for {
		var worker int
		poll(giveWay, func() bool {
			worker = b.takeSeat()
			return worker > 0 || !b.isOpen()
		})
		if worker == 0 {
			// A job that was offered just now may have counted on this helper, so it looks once more.
			b.awake.Add(-1)
			worker = b.takeSeat()
			if worker == 0 {
				return
			}
			b.awake.Add(1)
		}
		b.runner.drain(worker)
		b.countUnfinished(-1)
	}
}

// takeSeat returns the number of a worker, or 0 if no seat is free.
func (b *board) takeSeat() int {
	for seat := b.seats.Load(); seat > 0; seat = b.seats.Load() {
		won := b.seats.CompareAndSwap(seat, seat-1)
		if won {
			return int(seat)
		}
	}
	return 0
}

// poll returns when a condition holds, or when it has waited about as long as a few wake-ups take.
// It calls pause between its rounds.
func poll(pause func(), condition func() bool) {
	const rounds, round = 10, 25 * time.Microsecond
	for range rounds {
		start := time.Now()
		for {
			if condition() {
				return
			}
			if time.Since(start) > round {
				break
			}
		}
		pause()
	}
}

// giveWay offers an idle helper's core to other goroutines, and then to other threads. On a busy machine
// the caller may be waiting for this very core, and no job can come until it has run.
func giveWay() {
	runtime.Gosched()
	yieldCore()
}
