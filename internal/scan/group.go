package scan

import (
	"slices"

	"github.com/linattn/linattn/internal/simd"
	"github.com/linattn/linattn/internal/work"
)

// sharedGradients are those of the operands that a group of states can share.
var sharedGradients = [...]Stream{DQ, DK, DA, DB}

// A groupSum is one state's part in the gradient of a shared head. The states of a
// group add their parts in order, in float32, and the last one rounds the total
// into its destination. A task that ends inside a group leaves the sum in partial.
type groupSum struct {
	shared          bool
	first, last     bool // in the group
	resumes, leaves bool // it is the first or the last in its task
	partial         simd.View
}

// bindGroups gives each head its parts, and returns the task's turn at them.
func (w *worker) bindGroups(task int) turn {
	j := w.job
	t := turn{progress: &j.progress, task: task}
	for _, h := range w.heads {
		h.sums = slices.Grow(h.sums[:0], int(streams))[:streams]
	}
	for _, s := range sharedGradients {
		group, partial := j.groups[s], &j.partial[sources[s].id]
		if !partial.Present() {
			continue
		}
		for n, h := range w.heads {
			place := h.index % group
			h.sums[s] = groupSum{true, place == 0, place == group-1, n == 0, n == len(w.heads)-1, partial.Tokens(w.tokens, h.index/group)}
		}
		t.follows = t.follows || !w.heads[0].sums[s].first
	}
	return t
}

// isShared reports whether a stream is the sum over a group.
func (h *head) isShared(s Stream) bool { return int(s) < len(h.sums) && h.sums[s].shared }

// addToGroup adds a head's part to the tile's rows of a shared gradient.
func (t *Tile) addToGroup(s Stream, part simd.Mat) {
	sum, total := &t.head.sums[s], t.Scratch(&t.totals[sources[s].id], s)
	if sum.first {
		simd.Copy(total, part)
	} else {
		if sum.resumes {
			t.load(total, s, &sum.partial, 1, simd.NegativeZero)
		}
		simd.Add(total, total, part)
	}
	if sum.last {
		t.store(s, &t.head.rows[s], total)
	} else if sum.leaves {
		t.store(s, &sum.partial, total)
	}
}

// A turn keeps a task behind the one before it, tile by tile, if it starts inside a group.
type turn struct {
	progress    *work.Progress
	task, tiles int
	follows     bool
}

func (t *turn) await() {
	if t.follows {
		t.progress.Await(t.task-1, t.tiles+1)
	}
}

func (t *turn) pass() {
	t.tiles++
	t.progress.Report(t.task, t.tiles)
}
