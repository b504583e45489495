package suite

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/linattn/linattn/internal/check/oracle"
	"github.com/linattn/linattn/internal/check/rules"
	"github.com/linattn/linattn/internal/check/synth"
	"github.com/linattn/linattn/internal/check/verify"
	"github.com/linattn/linattn/internal/rule"
	"github.com/linattn/linattn/internal/simd"
	"github.com/linattn/linattn/pool"
)

// A simulation is a serving engine that does everything at random. It knows a slot
// only as the tokens that should be in it, and holds each output to the oracle's for
// that history alone.
type simulation struct {
	*testing.T
	*rand.Rand
	corpus inputs // a token is an index into these
	states *floats
	free   []int
	live   []*request
	cached []prefix
}

type prefix struct {
	slot   int
	tokens []int
}

type request struct {
	prefix
	from   int   // where its state is: its slot, a cached prefix's, or nowhere yet
	commit []int // accepted draft tokens that its state lacks
}

// A turn is one request's part of a call.
type turn struct {
	*request
	tokens []int
	after  func() // the engine's bookkeeping
}

func (s *simulation) takeSlot() int {
	i := s.IntN(len(s.free))
	slot := s.free[i]
	s.free = slices.Delete(s.free, i, i+1)
	return slot
}

func (s *simulation) release(slot int) {
	state := s.states.Slice(0, slot, slot+1)
	copy(state.Data(), poisonedLike(state).Data())
	s.free = append(s.free, slot)
}

func (s *simulation) draw(n int) (tokens []int) {
	for range n {
		tokens = append(tokens, s.IntN(s.corpus.V.Dim(1)))
	}
	return tokens
}

// gather returns the inputs for some tokens.
func (s *simulation) gather(tokens []int) inputs {
	rows := func(x *floats) *floats {
		if x.Rank() == 1 {
			return x
		}
		shape := x.Shape()
		shape[1] = len(tokens)
		gathered := zeros(shape...)
		for i, token := range tokens {
			copy(gathered.Slice(1, i, i+1).Data(), x.Slice(1, token, token+1).Data())
		}
		return gathered
	}
	return rule.Map(s.corpus, rows, rows)
}

// plan picks what a request does next, and adds it to the route.
func (s *simulation) plan(r *request, route *pool.Route) turn {
	n, to := len(route.From), r.slot
	t := turn{request: r, tokens: s.draw([]int{0, 1, 1, 1 + s.IntN(40)}[s.IntN(4)])}
	accept := func(n int) { r.tokens, r.from = slices.Concat(r.tokens, t.tokens[:n]), r.slot }
	t.after = func() { accept(len(t.tokens)) }
	switch kind := s.IntN(6); {
	case kind == 0 && len(s.free) > 0: // cache a prefix
		cut, slot := s.IntN(len(t.tokens)+1), s.takeSlot()
		route.Snapshots = append(route.Snapshots, pool.Snapshot{Sequence: n, Tokens: cut, To: slot})
		t.after = func() {
			s.cached = append(s.cached, prefix{slot, slices.Concat(r.tokens, t.tokens[:cut])})
			accept(len(t.tokens))
		}
	case kind == 1: // verify a draft, and commit some of it later
		t.tokens, to = s.draw(4), pool.None
		t.after = func() { r.commit = t.tokens[:s.IntN(5)] }
	case kind == 2 && len(s.free) >= 3: // snapshot each token of a draft, and roll back to one
		t.tokens = s.draw(4)
		slots := []int{s.takeSlot(), s.takeSlot(), s.takeSlot(), r.slot}
		for i, slot := range slots[:3] {
			route.Snapshots = append(route.Snapshots, pool.Snapshot{Sequence: n, Tokens: i + 1, To: slot})
		}
		t.after = func() {
			kept := s.IntN(4)
			r.slot = slots[kept]
			accept(kept + 1)
			for _, slot := range slices.Delete(slots, kept, kept+1) {
				s.release(slot)
			}
		}
	}
	route.From, route.To = append(route.From, r.from), append(route.To, to)
	return t
}

// serve makes one call for all the turns.
func (s *simulation) serve(turns []turn, route pool.Route, withOutput bool) (o *floats, offsets []int) {
	var all []int
	offsets = []int{0}
	for _, t := range turns {
		all = append(all, t.tokens...)
		offsets = append(offsets, len(all))
	}
	in := s.gather(all)
	if in.State, in.Offsets = s.states, offsets; withOutput {
		o = poisonedLike(in.V)
	} else {
		in.Q = nil
	}
	require.NoError(s, rule.Serve(o, in, route, rule.Options{Workers: 1 + s.IntN(3)}))
	return o, offsets
}

// round admits requests, serves all of them, and retires some. It returns how many outputs it checked.
func (s *simulation) round() (checked int) {
	for len(s.live) < 5 && len(s.free) > 0 && s.IntN(3) > 0 {
		r := &request{prefix: prefix{slot: s.takeSlot()}, from: pool.None}
		parents := slices.Clone(s.cached)
		for _, other := range s.live {
			parents = append(parents, prefix{other.from, other.tokens})
		}
		if i := s.IntN(len(parents) + 1); i < len(parents) {
			r.from, r.tokens = parents[i].slot, parents[i].tokens
		}
		s.live = append(s.live, r)
	}

	var (
		route pool.Route
		turns []turn
	)
	for _, r := range s.live {
		if r.from != r.slot { // a fork must take its copy before its parent moves on
			route.From, route.To = append(route.From, r.from), append(route.To, r.slot)
			t := turn{request: r, tokens: s.draw(s.IntN(20))}
			t.after = func() { r.tokens, r.from = slices.Concat(r.tokens, t.tokens), r.slot }
			turns = append(turns, t)
		} else {
			turns = append(turns, s.plan(r, &route))
		}
	}
	o, offsets := s.serve(turns, route, true)
	for n, t := range turns {
		if len(t.tokens) > 0 {
			alone, err := new(oracle.Meter).Forward(oracle.Widen(s.gather(slices.Concat(t.request.tokens, t.tokens))))
			require.NoError(s, err)
			want := alone.O.Slice(1, len(t.request.tokens), alone.O.Dim(1))
			requireAgrees(s, verify.Expected{verify.O: want}, verify.Results{verify.O: o.Slice(1, offsets[n], offsets[n+1])})
			checked += len(t.tokens)
		}
		t.after()
	}

	route, turns = pool.Route{}, nil
	for _, r := range s.live {
		route.From, turns = append(route.From, r.slot), append(turns, turn{tokens: r.commit})
		r.tokens, r.commit = slices.Concat(r.tokens, r.commit), nil
	}
	route.To = route.From
	s.serve(turns, route, false)

	s.live = slices.DeleteFunc(s.live, func(r *request) bool {
		done := len(r.tokens) > 150 || s.IntN(12) == 0
		if done {
			s.release(r.slot)
		}
		return done
	})
	if len(s.cached) > 3 {
		s.release(s.cached[0].slot)
		s.cached = s.cached[1:]
	}
	return checked
}

func TestSimulatedEngine(t *testing.T) {
	withProcs(t, 4)
	const slots = 16
	eachRuleAndSet(t, func(t *testing.T, op *rule.Rule, set simd.Set) {
		for seed, gate := range bothWidths {
			s := simulation{T: t, Rand: rand.New(rand.NewPCG(uint64(seed), uint64(slices.Index(rules.All, op)))), states: poisoned[float32](slots, 4, 16, 35)}
			s.corpus, _ = synth.Spec{Rule: op, T: 300, Hq: 2, Hk: 2, H: 4, K: 16, V: 35, Gate: gate, Norm: true}.Make()
			s.free = s.Perm(slots)
			checked := 0
			for range unlessShort(40, 15) {
				checked += s.round()
			}
			require.Greater(t, checked, 100)
		}
	})
}
