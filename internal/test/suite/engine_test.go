package suite

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/linattn/linattn/internal/check/rules"
	"github.com/linattn/linattn/internal/check/synth"
	"github.com/linattn/linattn/internal/check/verify"
	"github.com/linattn/linattn/internal/rule"
	"github.com/linattn/linattn/internal/simd"
	"github.com/linattn/linattn/internal/test/testkit"
	"github.com/linattn/linattn/pool"
)

// A simulation is a serving engine that does everything at random. It knows a slot only as the
// tokens that should be in it, and holds each output to the oracle's for that history alone.
type simulation struct {
	t      *testing.T
	r      *rand.Rand
	corpus call                 // a token is an index into its inputs
	pools  map[simd.Set]*floats // the instruction sets all make the same calls, each on its own pool
	free   []int                // slots
	live   []*request
	cached []prefix
}

// A prefix is a slot, and the tokens whose state it holds.
type prefix struct {
	slot   int
	tokens []int
}

type request struct {
	prefix
	from     int   // where its state is: its own slot, its parent's, or nowhere yet
	accepted []int // tokens of a draft that its state still lacks
}

// advance records that the request's own slot now has some more tokens in it.
func (r *request) advance(tokens []int) {
	r.tokens = slices.Concat(r.tokens, tokens)
	r.from = r.slot
}

// A turn is one request's part of a call.
type turn struct {
	request   *request
	tokens    []int
	to        int             // the slot for its final state
	snapshots []pool.Snapshot // without their Sequence
	finish    func()          // does the engine's bookkeeping after the call
}

func (s *simulation) takeSlot() int {
	i := s.r.IntN(len(s.free))
	slot := s.free[i]
	s.free = slices.Delete(s.free, i, i+1)
	return slot
}

// release poisons a slot, so that any later read of it shows.
func (s *simulation) release(slot int) {
	for _, states := range s.pools {
		fill(at(states, sequenceAxis, slot), nan)
	}
	s.free = append(s.free, slot)
}

func (s *simulation) drawTokens(n int) []int {
	tokens := make([]int, n)
	for i := range tokens {
		tokens[i] = s.r.IntN(s.corpus.length())
	}
	return tokens
}

// gather returns the call for some tokens.
func (s *simulation) gather(tokens []int) call {
	rows := func(x *floats) *floats {
		shape := x.Shape()
		if len(shape) == 1 {
			return x
		}
		shape[tokenAxis] = len(tokens)
		gathered := zeros(shape...)
		width := x.Stride(tokenAxis)
		for i, token := range tokens {
			copy(gathered.Raw()[i*width:], x.Raw()[token*width:][:width])
		}
		return gathered
	}
	return call{t: s.t, in: rule.Map(s.corpus.in, rows, rows)}
}

// extend runs some new tokens into the request's slot.
func (s *simulation) extend(r *request, length int) turn {
	tokens := s.drawTokens(length)
	return turn{request: r, tokens: tokens, to: r.slot, finish: func() { r.advance(tokens) }}
}

// extendAndCache also keeps a snapshot, for later requests to start from.
func (s *simulation) extendAndCache(r *request, length int) turn {
	next := s.extend(r, length)
	snapshot := pool.Snapshot{Tokens: s.r.IntN(length + 1), To: s.takeSlot()}
	next.snapshots = []pool.Snapshot{snapshot}
	next.finish = func() {
		history := slices.Concat(r.tokens, next.tokens[:snapshot.Tokens])
		s.cached = append(s.cached, prefix{slot: snapshot.To, tokens: history})
		r.advance(next.tokens)
	}
	return next
}

const draftLength = 4

// verifyDraft writes no state. The tokens that are accepted are committed by a later call.
func (s *simulation) verifyDraft(r *request) turn {
	draft := s.drawTokens(draftLength)
	accept := func() { r.accepted = draft[:s.r.IntN(draftLength+1)] }
	return turn{request: r, tokens: draft, to: pool.None, finish: accept}
}

// snapshotDraft keeps the state after each token of a draft, and then rolls back to one of them.
func (s *simulation) snapshotDraft(r *request) turn {
	next := s.extend(r, draftLength)
	var slots []int
	for tokens := 1; tokens < draftLength; tokens++ {
		slot := s.takeSlot()
		slots = append(slots, slot)
		next.snapshots = append(next.snapshots, pool.Snapshot{Tokens: tokens, To: slot})
	}
	slots = append(slots, r.slot)
	next.finish = func() {
		kept := s.r.IntN(draftLength)
		r.slot = slots[kept]
		r.advance(next.tokens[:kept+1])
		for _, slot := range slices.Delete(slots, kept, kept+1) {
			s.release(slot)
		}
	}
	return next
}

// nextTurn picks what a request does next.
func (s *simulation) nextTurn(r *request) turn {
	if r.from != r.slot {
		// A new request must take its copy of the state before its parent moves on.
		return s.extend(r, s.r.IntN(20))
	}
	length := oneOf(s.r, 0, 1, 1, 1+s.r.IntN(40))
	switch kind := s.r.IntN(6); {
	case kind == 0 && len(s.free) > 0:
		return s.extendAndCache(r, length)
	case kind == 1:
		return s.verifyDraft(r)
	case kind == 2 && len(s.free) >= draftLength-1:
		return s.snapshotDraft(r)
	}
	return s.extend(r, length)
}

// batch returns one call for all the turns, once for each instruction set, and its route.
func (s *simulation) batch(turns []turn) ([]call, pool.Route) {
	var tokens []int
	var route pool.Route
	offsets := []int{0}
	for n, turn := range turns {
		tokens = append(tokens, turn.tokens...)
		offsets = append(offsets, len(tokens))
		route.From = append(route.From, turn.request.from)
		route.To = append(route.To, turn.to)
		for _, snapshot := range turn.snapshots {
			snapshot.Sequence = n
			route.Snapshots = append(route.Snapshots, snapshot)
		}
	}
	calls := s.gather(tokens).withWorkers(1 + s.r.IntN(3)).onEachSet()
	for i := range calls {
		calls[i].in.Offsets = offsets
		calls[i].in.State = s.pools[calls[i].opt.Kernels]
	}
	return calls, route
}

// admit starts some requests: from nothing, from a cached prefix, or as a fork of a live one.
func (s *simulation) admit() {
	for len(s.live) < 5 && len(s.free) > 0 && s.r.IntN(3) > 0 {
		parents := append([]prefix{{slot: pool.None}}, s.cached...)
		for _, other := range s.live {
			parents = append(parents, prefix{slot: other.from, tokens: other.tokens})
		}
		parent := oneOf(s.r, parents...)
		own := prefix{slot: s.takeSlot(), tokens: parent.tokens}
		s.live = append(s.live, &request{prefix: own, from: parent.slot})
	}
}

// expectedOutput returns the oracle's O for a turn's tokens, from the request's whole history.
func (s *simulation) expectedOutput(next turn) verify.Expected {
	history := s.gather(slices.Concat(next.request.tokens, next.tokens))
	o := history.expectOutputs()[verify.O]
	return verify.Expected{verify.O: o.Slice(tokenAxis, len(next.request.tokens), history.length())}
}

// serve gives every request a turn, and returns how many tokens' outputs it checked.
func (s *simulation) serve() int {
	var turns []turn
	var want []verify.Expected
	for _, r := range s.live {
		next := s.nextTurn(r)
		turns = append(turns, next)
		want = append(want, s.expectedOutput(next))
	}
	calls, route := s.batch(turns)
	for _, c := range calls {
		o := poisonedLike(c.in.V)
		c.serve(o, route)
		for n, place := range sequencesOf(c) {
			if place.start < place.end {
				c.requireAgrees(want[n], verify.Results{verify.O: place.of(o)})
			}
		}
	}
	for _, turn := range turns {
		turn.finish()
	}
	return calls[0].length()
}

// commit runs the accepted tokens of drafts into their slots, with no queries and no output.
func (s *simulation) commit() {
	var turns []turn
	for _, r := range s.live {
		turns = append(turns, turn{request: r, tokens: r.accepted, to: r.slot})
		r.advance(r.accepted)
		r.accepted = nil
	}
	calls, route := s.batch(turns)
	for _, c := range calls {
		c.in.Q = nil
		c.serve(nil, route)
	}
}

// retire ends some requests, and drops the oldest cached prefix if there are many.
func (s *simulation) retire() {
	s.live = slices.DeleteFunc(s.live, func(r *request) bool {
		done := len(r.tokens) > 100 || s.r.IntN(12) == 0
		if done {
			s.release(r.slot)
		}
		return done
	})
	if len(s.cached) > 3 {
		s.release(s.cached[0].slot)
		s.cached = s.cached[1:]
	}
}

func TestSimulatedEngine(t *testing.T) {
	withProcs(t, 4)
	const slots = 16
	rounds := size{short: 12, usual: 40}.chosen()
	eachRule(t, func(t *testing.T, op *rule.Rule) {
		skipWithout(t, op, rule.State)
		for i, gate := range gateWidths(op) {
			spec := synth.Spec{Rule: op, T: 100, Hq: 2, Hk: 2, H: 4, K: 16, V: 35, Gate: gate, Norm: true}
			r := rand.New(rand.NewPCG(uint64(i), uint64(slices.Index(rules.All, op))))
			s := simulation{t: t, r: r, corpus: draw(t, spec), pools: map[simd.Set]*floats{}, free: r.Perm(slots)}
			for _, set := range testkit.Sets() {
				s.pools[set] = fill(drawPool(spec, slots), nan)
			}

			checked := 0
			for range rounds {
				s.admit()
				checked += s.serve()
				s.commit()
				s.retire()
			}
			require.Greater(t, checked, 3*rounds)
		}
	})
}
