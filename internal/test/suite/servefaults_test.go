package suite

import (
	"testing"

	"github.com/linattn/linattn/pool"
)

// Each test here is a kind of fault that has shipped in a serving engine, shown on the delta rule
// with results that can be worked out by hand.

// slots returns a pool with a constant in the corner of each state.
func (s smallCase) slots(corners ...float32) *floats {
	states := zeros(len(corners), 1, s.width, s.width)
	for slot, corner := range corners {
		states.Set(corner, slot, 0, 0, 0)
	}
	return states
}

// requireCorners requires the corner of each state in a pool.
func (s smallCase) requireCorners(states *floats, want ...float64) {
	s.t.Helper()
	const rowAxis = 2
	s.requireStartsWith(at(at(states, rowAxis, 0), lastAxis, 0), want...)
}

// serve returns O.
func (s smallCase) serve(in inputs, route pool.Route) *floats {
	o := poisonedLike(in.V)
	s.call(in).serve(o, route)
	return o
}

func TestPaddingRowWritesNoSlot(t *testing.T) {
	eachSmallCase(t, func(s smallCase) {
		in := s.delta(2, 0.5)
		in.State = s.slots(4, 8)
		in.Offsets = []int{0, 1, 2}
		s.serve(in, pool.Route{From: []int{0, pool.None}, To: []int{0, pool.None}})
		s.requireCorners(in.State, 2.5, 8)
	})
}

func TestRejectedDraftLeavesTheState(t *testing.T) {
	eachSmallCase(t, func(s smallCase) {
		in := s.delta(3, 0.5)
		in.State = s.slots(0, 0)
		in.V = s.repeat(3)
		for token, v := range []float32{2, 4, 8} {
			in.V.Set(v, 0, token, 0, 0)
		}
		draft := pool.Route{From: []int{0}, To: []int{pool.None}, Snapshots: []pool.Snapshot{{Tokens: 2, To: 1}}}
		o := s.serve(in, draft)
		s.requireCorners(in.State, 0, 2.5)
		s.requireStartsWith(at(o, lastAxis, 0), 1, 2.5, 5.25)

		accepted := s.call(in).tokens(0, 2)
		accepted.in.Q = nil
		accepted.serve(nil, pool.Route{From: []int{0}, To: []int{0}})
		s.requireCorners(in.State, 2.5)
	})
}

// After n tokens the corner is 1 - 0.99ⁿ.
func TestSnapshotsOnAndOffTheChunkGrid(t *testing.T) {
	eachSmallCase(t, func(s smallCase) {
		in := s.delta(200, 0.01)
		in.State = s.slots(7, 7, 7)
		snapshots := []pool.Snapshot{{Tokens: 128, To: 0}, {Tokens: 100, To: 1}, {Tokens: 0, To: 2}}
		s.serve(in, pool.Route{From: []int{pool.None}, To: []int{pool.None}, Snapshots: snapshots})
		s.requireCorners(in.State, 0.7237483, 0.6339677, 0)
	})
}

func TestFreshSequenceIgnoresItsStaleSlot(t *testing.T) {
	eachSmallCase(t, func(s smallCase) {
		for _, length := range stepAndTile {
			in := s.delta(length, 1)
			in.State = fill(s.slots(0), nan)
			o := s.serve(in, pool.Route{From: []int{pool.None}, To: []int{0}})
			s.requireCorners(in.State, 1)
			s.requireStartsWith(o, 1)
		}
	})
}
