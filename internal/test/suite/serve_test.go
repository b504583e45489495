package suite

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/linattn/linattn/gla"
	"github.com/linattn/linattn/internal/check/synth"
	"github.com/linattn/linattn/internal/check/verify"
	"github.com/linattn/linattn/internal/rule"
	"github.com/linattn/linattn/pool"
)

// drawPool returns a pool of random states that suit a spec.
func drawPool(spec synth.Spec, slots int) *floats {
	spec.B = slots
	spec.T = 0
	spec.Offsets = nil
	spec.State = true
	in, _ := spec.Make()
	return in.State
}

// Short drafts read the pool where it lies, so none may reach the end of a chunk there.
func TestDroppedDraftOfAnyLengthLeavesThePool(t *testing.T) {
	dropped := pool.Route{From: []int{0}, To: []int{pool.None}}
	eachRule(t, func(t *testing.T, op *rule.Rule) {
		skipWithout(t, op, rule.State)
		for length := 1; length <= 18; length++ {
			gate := inTurn(length, gateWidths(op)...)
			c := draw(t, synth.Spec{Rule: op, T: length, H: 2, K: 8, V: 40, Gate: gate, State: true})
			before := copyOf(c.in.State)
			for _, chunk := range []int{0, 3, 64} {
				c := c.withChunk(chunk)
				o := c.poisonedOutputs().O
				c.serve(o, dropped)
				c.requireSameBits("the pool", before, c.in.State)
				c.requireSameBits(verify.O, c.forward().O, o)
			}
		}
	})
}

// randomRoute forks, swaps and snapshots among a few slots.
func randomRoute(r *rand.Rand, slots int, offsets []int) pool.Route {
	var route pool.Route
	sequences := len(offsets) - 1
	unwritten := r.Perm(slots)
	for range sequences {
		from := r.IntN(slots + 1)
		if from == slots {
			from = pool.None
		}
		to := pool.None
		if r.IntN(4) > 0 {
			to, unwritten = unwritten[0], unwritten[1:]
		}
		route.From = append(route.From, from)
		route.To = append(route.To, to)
	}
	for _, slot := range unwritten[:r.IntN(len(unwritten))] {
		n := r.IntN(sequences)
		length := offsets[n+1] - offsets[n]
		route.Snapshots = append(route.Snapshots, pool.Snapshot{Sequence: n, Tokens: r.IntN(length + 1), To: slot})
	}
	return route
}

// stopsOf returns a sequence's snapshots in order, and then one for its end.
func stopsOf(route pool.Route, n, length int) []pool.Snapshot {
	ofAnother := func(s pool.Snapshot) bool { return s.Sequence != n }
	stops := slices.DeleteFunc(slices.Clone(route.Snapshots), ofAnother)
	slices.SortFunc(stops, func(a, b pool.Snapshot) int { return a.Tokens - b.Tokens })
	return append(stops, pool.Snapshot{Sequence: n, Tokens: length, To: route.To[n]})
}

// serveInPieces does what Serve should, with a copy of the pool and a call of Forward between
// each snapshot and the next.
func serveInPieces(c call, route pool.Route) (o, after *floats) {
	o = poisonedLike(c.grad.O)
	after = copyOf(c.in.State)
	for n, sequence := range sequencesOf(c) {
		var state *floats
		if from := route.From[n]; from != pool.None {
			state = at(c.in.State, sequenceAxis, from)
		}
		start := sequence.start
		for _, stop := range stopsOf(route, n, sequence.end-sequence.start) {
			end := sequence.start + stop.Tokens
			piece := c.tokens(start, end)
			piece.in.State = state
			out := piece.forward()
			copy(o.Slice(tokenAxis, start, end).Data(), out.O.Data())
			if stop.To != pool.None {
				copy(at(after, sequenceAxis, stop.To).Data(), out.State.Data())
			}
			state = out.State
			start = end
		}
	}
	return o, after
}

// This is also the promise that a run resumed from a snapshot has the bits of the one that took it.
func TestServeIsForwardBetweenSnapshots(t *testing.T) {
	withProcs(t, 4)
	const slots = 9
	seeds := size{short: 6, usual: 24, long: 40}.chosen()
	groups := []headCounts{{q: 1, k: 1, v: 1}, {q: 4, k: 1, v: 2}, {q: 2, k: 2, v: 4}}
	eachRule(t, func(t *testing.T, op *rule.Rule) {
		skipWithout(t, op, rule.State)
		for seed := range seeds {
			t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
				r := rand.New(rand.NewPCG(uint64(seed), 0))
				spec := synth.Spec{Rule: op, K: 9, V: 70, Offsets: []int{0}, Norm: true, Seed: uint64(seed)}
				spec = inTurn(seed, groups...).of(spec)
				spec.Gate = inTurn(seed, gateWidths(op)...)
				for range 1 + r.IntN(5) {
					spec.T += oneOf(r, 0, 1, 1, 4, 37)
					spec.Offsets = append(spec.Offsets, spec.T)
				}
				c := draw(t, spec)
				c.in.State = drawPool(spec, slots)
				route := randomRoute(r, slots, spec.Offsets)
				for _, c := range c.onEachSet() {
					requireServesInPieces(c, route)
				}
			})
		}
	})
}

// requireServesInPieces tries the pool in several layouts, and then a call with no queries.
func requireServesInPieces(c call, route pool.Route) {
	wantO, wantPool := serveInPieces(c, route)
	before := c.in.State
	for i, l := range []layout{
		{order: rowMajor},
		{order: [4]int{0, 1, 3, 2}, margin: 1},
		{order: [4]int{1, 0, 2, 3}, margin: 2},
	} {
		a := &arena{layout: l, t: c.t}
		c.in.State = place(a, before)
		c.opt.Workers = 1 + i
		o := poisonedLike(wantO)
		c.serve(o, route)
		c.requireSameBits(verify.O, wantO, o)
		c.requireSameBits("the pool", wantPool, c.in.State)
		a.requireMarginsUntouched()
	}

	c.in.State = copyOf(before)
	c.in.Q = nil
	c.serve(nil, route)
	c.requireSameBits("the pool", wantPool, c.in.State)
}

// goodServing has two sequences that swap their slots, in a pool of four.
func goodServing(t *testing.T, op *rule.Rule) *arguments {
	a := goodArguments(t, op)
	a.Offsets = []int{0, 5, 16}
	a.State = drawPool(goodSpec(op), 4)
	a.out.State = a.State
	a.route = pool.Route{From: []int{0, 1}, To: []int{1, 0}}
	return a
}

// withSnapshot adds a good snapshot to slot 3, and then another.
func withSnapshot(second pool.Snapshot) func(*arguments) {
	return func(a *arguments) { a.route.Snapshots = []pool.Snapshot{{Sequence: 1, Tokens: 3, To: 3}, second} }
}

var badRoutes = []refusal{
	{pool.ErrRoute, "From has 1 slots, want one for each of the 2 sequences", func(a *arguments) {
		a.route.From = a.route.From[:1]
	}},
	{pool.ErrRoute, "To has 0 slots", func(a *arguments) { a.route.To = nil }},
	{pool.ErrRoute, "From[1] is 4, want None or one of the pool's 4 slots", func(a *arguments) {
		a.route.From[1] = 4
	}},
	{pool.ErrRoute, "To[0] is -2", func(a *arguments) { a.route.To[0] = -2 }},
	{pool.ErrRoute, "slot 0 is written twice, by sequences 0 and 1", func(a *arguments) { a.route.To[0] = 0 }},

	{pool.ErrRoute, "slot 0 is written twice", withSnapshot(pool.Snapshot{To: 0})},
	{pool.ErrRoute, "slot 3 is written twice", withSnapshot(pool.Snapshot{To: 3})},
	{
		pool.ErrRoute, "Snapshots[1].Tokens is 6, want 0 to the 5 tokens of sequence 0",
		withSnapshot(pool.Snapshot{Tokens: 6, To: 2}),
	},
	{pool.ErrRoute, "Tokens is -1", withSnapshot(pool.Snapshot{Tokens: -1, To: 2})},
	{pool.ErrRoute, "Snapshots[1].Sequence is 2", withSnapshot(pool.Snapshot{Sequence: 2, To: 2})},
	{pool.ErrRoute, "Snapshots[1].To is -1", withSnapshot(pool.Snapshot{To: pool.None})},

	{gla.ErrShape, "State is nil", func(a *arguments) { a.State = nil }},
	{gla.ErrShape, "= [slots H ", func(a *arguments) { a.State = a.State.Permute(0, 1, 3, 2) }},
	{gla.ErrShape, "Q is nil", func(a *arguments) { a.Q = nil }},
	{gla.ErrShape, "K is nil", func(a *arguments) { a.Q, a.K, a.out.O = nil, nil, nil }},
	{gla.ErrOverlap, "o shares memory with V", func(a *arguments) { a.out.O = a.V }},
	{gla.ErrOverlap, "State shares memory with K", func(a *arguments) { a.K = within(a.State, a.K.Shape()...) }},
}

func TestBadRoutes(t *testing.T) {
	eachRule(t, func(t *testing.T, op *rule.Rule) {
		skipWithout(t, op, rule.State)
		for _, r := range badRoutes {
			r.require(t, goodServing(t, op), serve)
		}
		if op.Has(rule.G) {
			badGate := func(a *arguments) { a.G.Set(1, 0, 5, 0, 0) }
			refusal{gla.ErrGate, "at [0 5 0 0]", badGate}.require(t, goodServing(t, op), serve)
		}
	})
}

func TestErrorsTellTheirSequence(t *testing.T) {
	batch := synth.Spec{B: 3, T: 4}
	packed := synth.Spec{T: 9, Offsets: []int{0, 0, 4, 4, 9}}
	places := []struct {
		spec                   synth.Spec
		batch, token, sequence int
	}{
		{spec: batch, batch: 2, token: 1, sequence: 2},
		{spec: packed, token: 0, sequence: 1},
		{spec: packed, token: 3, sequence: 1},
		{spec: packed, token: 4, sequence: 3},
	}
	eachRule(t, func(t *testing.T, op *rule.Rule) {
		for id, d := range op.All() {
			if d.Legal == nil || !d.HasTokens() {
				continue
			}
			for _, place := range places {
				spec := place.spec
				spec.Rule = op
				spec.Gate = synth.Token
				spec.H, spec.K, spec.V = 2, 3, 3
				spec.State = true
				c := draw(t, spec)
				row := at(*field(&c.in, id), batchAxis, place.batch)
				fill(at(row, tokenAxis, place.token), nan)

				requireBlames(t, place.sequence, rule.ForwardInto(outputs{}, c.in, c.opt))
				if op.Has(rule.State) {
					nowhere := slices.Repeat([]int{pool.None}, c.in.State.Dim(sequenceAxis))
					route := pool.Route{From: nowhere, To: nowhere}
					requireBlames(t, place.sequence, rule.Serve(nil, c.in, route, c.opt))
				}
			}
		}
	})
}

func requireBlames(t *testing.T, sequence int, err error) {
	var fault *pool.SequenceError
	require.ErrorAs(t, err, &fault)
	require.Equal(t, sequence, fault.Sequence)
}
