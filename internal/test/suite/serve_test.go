package suite

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/linattn/linattn/gla"
	"github.com/linattn/linattn/internal/check/random"
	"github.com/linattn/linattn/internal/check/rules"
	"github.com/linattn/linattn/internal/check/synth"
	"github.com/linattn/linattn/internal/rule"
	"github.com/linattn/linattn/internal/simd"
	"github.com/linattn/linattn/pool"
	"github.com/linattn/linattn/tensor"
)

// slots returns a pool with a constant in the corner of each state.
func (s small) slots(values ...float32) *floats {
	states := zeros(len(values), 1, s.width, s.width)
	for slot, value := range values {
		states.Set(value, slot, 0, 0, 0)
	}
	return states
}

// serve requires the corners of the pool afterwards, and returns O.
func (s small) serve(in inputs, route pool.Route, want ...float64) *floats {
	s.Helper()
	o := poisonedLike(in.V)
	require.NoError(s, rule.Serve(o, in, route, rule.Options{ChunkSize: s.chunk}))
	s.near(in.State.Slice(2, 0, 1).Slice(3, 0, 1), want...)
	return o
}

func TestPaddingRowWritesNoSlot(t *testing.T) {
	eachSmall(t, func(s small) {
		in := s.delta(2, 0.5)
		in.State, in.Offsets = s.slots(4, 8), []int{0, 1, 2}
		s.serve(in, pool.Route{From: []int{0, pool.None}, To: []int{0, pool.None}}, 2.5, 8)
	})
}

func TestRejectedDraftLeavesTheState(t *testing.T) {
	eachSmall(t, func(s small) {
		in := s.delta(3, 0.5)
		in.V, in.State = s.each(3), s.slots(0, 0)
		for token, v := range []float32{2, 4, 8} {
			in.V.Set(v, 0, token, 0, 0)
		}
		o := s.serve(in, pool.Route{From: []int{0}, To: []int{pool.None}, Snapshots: []pool.Snapshot{{Tokens: 2, To: 1}}}, 0, 2.5)
		s.near(o.Slice(3, 0, 1), 1, 2.5, 5.25)

		accepted := tokens(in, 0, 2)
		accepted.Q = nil
		require.NoError(s, rule.Serve(nil, accepted, pool.Route{From: []int{0}, To: []int{0}}, rule.Options{}))
		s.near(in.State, 2.5)
	})
}

// Short drafts read the pool where it lies, so none may reach the end of a chunk there.
func TestDroppedDraftOfAnyLengthLeavesThePool(t *testing.T) {
	eachRule(t, func(t *testing.T, op *rule.Rule) {
		for length := 1; length <= 18; length++ {
			in, grad := synth.Spec{Rule: op, T: length, H: 2, K: 8, V: 40, Gate: bothWidths[length%2], State: true}.Make()
			before := tensor.Convert[float32](in.State)
			for _, chunk := range []int{0, 3, 64} {
				opt := rule.Options{ChunkSize: chunk}
				require.NoError(t, rule.Serve(grad.O, in, pool.Route{From: []int{0}, To: []int{pool.None}}, opt))
				requireSameBits(t, before, in.State, length, chunk)
				requireSameBits(t, forward(t, in, opt).O, grad.O, length, chunk)
			}
		}
	})
}

func TestSnapshotsOnAndOffTheChunkGrid(t *testing.T) {
	eachSmall(t, func(s small) {
		in := s.delta(200, 0.01)
		in.State = s.slots(7, 7, 7)
		snapshots := []pool.Snapshot{{Tokens: 128, To: 0}, {Tokens: 100, To: 1}, {Tokens: 0, To: 2}}
		s.serve(in, pool.Route{From: []int{pool.None}, To: []int{pool.None}, Snapshots: snapshots}, 0.7237483, 0.6339677, 0)
	})
}

func TestFreshSequenceIgnoresItsStaleSlot(t *testing.T) {
	eachSmall(t, func(s small) {
		for _, length := range []int{1, 2} {
			in := s.delta(length, 1)
			in.State = poisonedLike(s.slots(0))
			s.near(s.serve(in, pool.Route{From: []int{pool.None}, To: []int{0}}, 1), 1)
		}
	})
}

// randomRoute forks, swaps and snapshots among a few slots.
func randomRoute(r *rand.Rand, slots int, offsets []int) (route pool.Route) {
	free := r.Perm(slots)
	for n := range len(offsets) - 1 {
		route.From, route.To = append(route.From, r.IntN(slots+1)-1), append(route.To, pool.None)
		if r.IntN(4) > 0 {
			route.To[n], free = free[0], free[1:]
		}
	}
	for _, slot := range free[:r.IntN(len(free))] {
		n := r.IntN(len(route.From))
		route.Snapshots = append(route.Snapshots, pool.Snapshot{Sequence: n, Tokens: r.IntN(offsets[n+1] - offsets[n] + 1), To: slot})
	}
	return route
}

// inPieces does what Serve should, with a copy of the pool and a call of Forward between
// each snapshot and the next.
func inPieces(t *testing.T, in inputs, route pool.Route) (o, after *floats) {
	o, after = poisoned[float32](1, in.V.Dim(1), max(in.Q.Dim(2), in.V.Dim(2)), in.V.Dim(3)), tensor.Convert[float32](in.State)
	for n, from := range route.From {
		start, end := in.Offsets[n], in.Offsets[n+1]
		cuts := slices.DeleteFunc(slices.Clone(route.Snapshots), func(s pool.Snapshot) bool { return s.Sequence != n })
		slices.SortFunc(cuts, func(a, b pool.Snapshot) int { return a.Tokens - b.Tokens })
		var state *floats
		if from != pool.None {
			state = in.State.Slice(0, from, from+1)
		}
		for _, cut := range append(cuts, pool.Snapshot{Tokens: end - start, To: route.To[n]}) {
			piece := tokens(in, start, in.Offsets[n]+cut.Tokens)
			piece.State = state
			out := forward(t, piece, rule.Options{})
			copy(o.Slice(1, start, end).Data(), out.O.Data())
			if state, start = out.State, in.Offsets[n]+cut.Tokens; cut.To != pool.None {
				copy(after.Slice(0, cut.To, cut.To+1).Data(), state.Data())
			}
		}
	}
	return o, after
}

// This is also the promise that a run resumed from a snapshot has the bits of the one that took it.
func TestServeIsForwardBetweenSnapshots(t *testing.T) {
	withProcs(t, 4)
	const slots = 9
	eachRuleAndSet(t, func(t *testing.T, op *rule.Rule, set simd.Set) {
		for seed := range uint64(unlessShort(40, 12)) {
			r, heads := rand.New(rand.NewPCG(seed, 0)), [][3]int{{1, 1, 1}, {4, 1, 2}, {2, 2, 4}}[seed%3]
			s := synth.Spec{Rule: op, Hq: heads[0], Hk: heads[1], H: heads[2], K: 9, V: 70, Gate: bothWidths[seed%2], Norm: true, Seed: seed, Offsets: []int{0}}
			for range 1 + r.IntN(5) {
				s.T += []int{0, 1, 1, 4, 37}[r.IntN(5)]
				s.Offsets = append(s.Offsets, s.T)
			}
			in, _ := s.Make()
			in.State = random.Fill(r, (*rand.Rand).NormFloat64, slots, s.H, s.K, s.V)
			route := randomRoute(r, slots, s.Offsets)
			wantO, wantPool := inPieces(t, in, route)

			before, o := in.State, poisonedLike(wantO)
			for i, order := range [][4]int{{0, 1, 2, 3}, {0, 1, 3, 2}, {1, 0, 2, 3}} {
				l := layout{T: t, order: order, margin: i}
				in.State = place(&l, before)
				require.NoError(t, rule.Serve(o, in, route, rule.Options{Workers: 1 + i}))
				requireSameBits(t, wantO, o, route)
				requireSameBits(t, wantPool, in.State, route)
				require.Zero(t, l.padding[0]())
			}

			in.State, in.Q = before, nil
			require.NoError(t, rule.Serve(nil, in, route, rule.Options{}))
			requireSameBits(t, wantPool, in.State, route)
		}
	})
}

func TestBadRoutes(t *testing.T) {
	type edit func(*arguments, *pool.Route)
	snapshot := func(sequence, tokens, to int) edit {
		return func(_ *arguments, r *pool.Route) {
			r.Snapshots = []pool.Snapshot{{Sequence: 1, Tokens: 3, To: 3}, {Sequence: sequence, Tokens: tokens, To: to}}
		}
	}
	for _, c := range []struct {
		edit
		sentinel error
		message  string
	}{
		{func(_ *arguments, r *pool.Route) { r.From = r.From[:1] }, pool.ErrRoute, "From has 1 slots, want one for each of the 2 sequences"},
		{func(_ *arguments, r *pool.Route) { r.To = nil }, pool.ErrRoute, "To has 0 slots"},
		{func(_ *arguments, r *pool.Route) { r.From[1] = 4 }, pool.ErrRoute, "From[1] is 4, want None or one of the pool's 4 slots"},
		{func(_ *arguments, r *pool.Route) { r.To[0] = -2 }, pool.ErrRoute, "To[0] is -2"},
		{func(_ *arguments, r *pool.Route) { r.To[0] = 0 }, pool.ErrRoute, "slot 0 is written twice, by sequences 0 and 1"},
		{snapshot(0, 0, 0), pool.ErrRoute, "slot 0 is written twice"},
		{snapshot(0, 0, 3), pool.ErrRoute, "slot 3 is written twice"},
		{snapshot(0, 6, 2), pool.ErrRoute, "Snapshots[1].Tokens is 6, want 0 to the 5 tokens of sequence 0"},
		{snapshot(0, -1, 2), pool.ErrRoute, "Tokens is -1"},
		{snapshot(2, 0, 2), pool.ErrRoute, "Snapshots[1].Sequence is 2"},
		{snapshot(0, 0, pool.None), pool.ErrRoute, "Snapshots[1].To is -1"},
		{func(a *arguments, _ *pool.Route) { a.State = nil }, gla.ErrShape, "State is nil"},
		{func(a *arguments, _ *pool.Route) { a.State = zeros(4, 4, 5, 3) }, gla.ErrShape, "want [4 4 3 5] = [slots H K V]"},
		{func(a *arguments, _ *pool.Route) { a.Q = nil }, gla.ErrShape, "Q is nil"},
		{func(a *arguments, _ *pool.Route) { a.Q, a.K, a.out.O = nil, nil, nil }, gla.ErrShape, "K is nil"},
		{func(a *arguments, _ *pool.Route) { a.out.O = a.V }, gla.ErrOverlap, "o shares memory with V"},
		{func(a *arguments, _ *pool.Route) { a.State = within(a.V, 4, 4, 3, 5) }, gla.ErrOverlap, "State shares memory with V"},
		{func(a *arguments, _ *pool.Route) { a.G.Set(1, 0, 5, 0, 0) }, gla.ErrGate, "at [0 5 0 0]"},
	} {
		for _, op := range rules.All {
			route := pool.Route{From: []int{0, 1}, To: []int{1, 0}}
			refusal{func(a *arguments) {
				a.Offsets, a.State = []int{0, 5, 16}, random.Fill(rand.New(rand.NewPCG(1, 1)), (*rand.Rand).Float64, 4, 4, 3, 5)
				a.out.State = a.State
				c.edit(a, &route)
			}, c.sentinel, c.message}.require(t, op, func(a *arguments) error { return rule.Serve(a.out.O, a.inputs, route, a.opt) })
		}
	}
}

func TestErrorsTellTheirSequence(t *testing.T) {
	for _, c := range []struct {
		spec               synth.Spec
		batch, token, want int
	}{
		{synth.Spec{Rule: rules.GLA, B: 3, T: 4}, 2, 1, 2},
		{synth.Spec{Rule: rules.GLA, T: 9, Offsets: []int{0, 0, 4, 4, 9}}, 0, 0, 1},
		{synth.Spec{Rule: rules.GLA, T: 9, Offsets: []int{0, 0, 4, 4, 9}}, 0, 3, 1},
		{synth.Spec{Rule: rules.GLA, T: 9, Offsets: []int{0, 0, 4, 4, 9}}, 0, 4, 3},
	} {
		for _, field := range []func(inputs) *floats{func(in inputs) *floats { return in.G }, func(in inputs) *floats { return in.Beta }} {
			c.spec.Rule, c.spec.Gate, c.spec.H, c.spec.K, c.spec.V, c.spec.State = rules.Delta, synth.Token, 2, 3, 3, true
			in, _ := c.spec.Make()
			field(in).Set(3, c.batch, c.token, 1)
			none := slices.Repeat([]int{pool.None}, in.State.Dim(0))
			var fault *pool.SequenceError
			require.ErrorAs(t, rule.Serve(nil, in, pool.Route{From: none, To: none}, rule.Options{}), &fault)
			require.Equal(t, c.want, fault.Sequence)
		}
	}
}
