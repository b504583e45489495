package scan

import (
	"github.com/linattn/linattn/internal/call"
	"github.com/linattn/linattn/internal/simd"
)

// A groupSum is one state's turn at the gradient of a head of Q or K, which is a
// sum over the group of states that share the head. They add their parts in
// order, in float32, and the last one rounds the total into dst.
type groupSum struct {
	first, last  bool
	dst, partial simd.View
}

// turnAt returns h's turn at one head of grad, which group states share.
func (h *head) turnAt(grad, partial *call.Operand, index, group int) groupSum {
	turn := h.Head % group
	return groupSum{turn == 0, turn == group-1, grad.Tokens(h.Sequence, index), partial.Tokens(h.Sequence, index)}
}

// target returns where this turn writes.
func (s *groupSum) target() *simd.View {
	if s.last {
		return &s.dst
	}
	return &s.partial
}

// addTo adds part, which it may overwrite, to the rows of s from i. mark says how
// far h has come, in tokens over both sweeps.
func (h *head) addTo(s *groupSum, i int, part simd.Mat, mark int) {
	if s.dst.Absent() {
		return
	}
	if !s.first {
		h.job.relay.Follow(h.Turn, mark)
		sum := h.spare.Top(part.Rows)
		s.partial.Load(sum, i)
		simd.Add(part, sum)
	}
	s.target().Store(i, part)
	if !s.last {
		h.job.relay.Pass(h.Turn, mark)
	}
}
