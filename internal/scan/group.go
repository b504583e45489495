package scan

import (
	"slices"

	"github.com/linattn/linattn/internal/rule"
	"github.com/linattn/linattn/internal/simd"
	"github.com/linattn/linattn/internal/work"
)

// A groupSum is one state's part in the gradient of a head that a group of states shares.
//
// The states add their parts in order and in float32, so the bits do not depend on the workers.
// The last one rounds the total into its destination. A task that ends inside a group leaves
// the sum so far in partial, where the next task picks it up.
type groupSum struct {
	shared                    bool
	firstInGroup, lastInGroup bool
	firstInTask, lastInTask   bool
	partial                   simd.View
}

// bindPartialSums finds float32 memory for each wanted gradient that groups of states share.
func (j *job) bindPartialSums() {
	for id := range rule.Vectors {
		s := Stream(id).Gradient()
		if j.has(s) && j.layouts[s].group > 1 {
			j.partial[id] = j.Gradients[id].Float32(&j.partialBuffers[id])
		}
	}
}

// bindGroups gives each head its parts, and reports whether the task starts inside a group.
func (w *worker) bindGroups() (follows bool) {
	j := w.job
	for _, h := range w.heads {
		h.groupSums = slices.Grow(h.groupSums[:0], int(streams))[:streams]
	}
	for id := range rule.Vectors {
		if !j.partial[id].Present() {
			continue
		}
		s := Stream(id).Gradient()
		group := j.layouts[s].group
		for n, h := range w.heads {
			place := h.index % group
			h.groupSums[s] = groupSum{
				shared:       true,
				firstInGroup: place == 0,
				lastInGroup:  place == group-1,
				firstInTask:  n == 0,
				lastInTask:   n == len(w.heads)-1,
				partial:      j.partial[id].Tokens(w.tokens, h.index/group),
			}
		}
		if !w.heads[0].groupSums[s].firstInGroup {
			follows = true
		}
	}
	return follows
}

// shares reports whether a stream is the sum over a group of states.
func (h *head) shares(s Stream) bool { return len(h.groupSums) > 0 && h.groupSums[s.plain()].shared }

// addToGroup adds a head's part to the window's rows of a shared gradient.
func (w *Window) addToGroup(s Stream, part simd.Mat) {
	sum := &w.head.groupSums[s.plain()]
	total := w.Scratch(&w.groupTotals[s.id()], s)
	if sum.firstInGroup {
		w.Kernels.Copy(total, part)
	} else {
		if sum.firstInTask {
			w.load(total, s, &sum.partial, 1, simd.NegativeZero)
		}
		w.Kernels.Add(total, total, part)
	}
	if sum.lastInGroup {
		w.store(s, w.view(s), total)
	} else if sum.lastInTask {
		w.store(s, &sum.partial, total)
	}
}

// A turn keeps a task that starts inside a group behind the task before it, tile by tile.
// A nil turn never waits.
type turn struct {
	progress *work.Progress
	task     int
	previous int  // the task that has the heads before this one's
	tiles    int  // how many the task has done, in all its sweeps
	follows  bool // whether it starts inside a group
}

// await returns when the task may work on its next tile.
func (t *turn) await() {
	if t != nil && t.follows {
		t.progress.Await(t.previous, t.tiles+1)
	}
}

// finish lets the next task work on the tile that this one has finished.
func (t *turn) finish() {
	if t != nil {
		t.tiles++
		t.progress.Report(t.task, t.tiles)
	}
}
