package gla

import (
	"github.com/linattn/linattn/internal/call"
	"github.com/linattn/linattn/internal/simd"
)

// A groupSum is one task's turn at the gradient of a head of Q or K, which is a
// sum over the group of states that share the head. The tasks add their parts in
// order, in float32, and the last one rounds the total into dst.
type groupSum struct {
	w            *worker
	task         int
	first, last  bool
	dst, partial simd.View
}

// sumInto returns the task's turn at one head of grad. group is the number of
// states that share it, or 0 if a state has several such heads.
func (w *worker) sumInto(grad, partial *call.Operand, head, group, task int) groupSum {
	group = max(group, 1)
	turn := w.Head % group
	return groupSum{w, task, turn == 0, turn == group-1, grad.Tokens(w.Sequence, head), partial.Tokens(w.Sequence, head)}
}

// add adds part to the rows from i, and may overwrite it. mark says how far the
// task has come, in tokens over both sweeps.
func (s *groupSum) add(i int, part simd.Mat, mark int) {
	if s.dst.Absent() {
		return
	}
	relay := &s.w.job.relay
	if !s.first {
		relay.Follow(s.task, mark)
		sum := s.w.spare.Top(part.Rows)
		s.partial.Load(sum, i)
		simd.Add(part, sum)
	}
	if s.last {
		s.dst.Store(i, part)
		return
	}
	s.partial.Store(i, part)
	relay.Pass(s.task, mark)
}
