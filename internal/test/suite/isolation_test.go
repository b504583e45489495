package suite

import (
	"fmt"
	"math"
	"runtime"
	"slices"
	"sync"
	"testing"
	"time"
	"weak"

	"github.com/stretchr/testify/require"

	"github.com/linattn/linattn/internal/check/rules"
	"github.com/linattn/linattn/internal/check/synth"
	"github.com/linattn/linattn/internal/check/verify"
	"github.com/linattn/linattn/internal/rule"
	"github.com/linattn/linattn/pool"
)

func TestBitsDoNotDependOnWorkers(t *testing.T) {
	withProcs(t, 16)
	eachArrangementAndSet(t, func(c call) {
		want := c.withWorkers(1).run()
		for _, workers := range []int{0, 2, 3, 8, math.MaxInt} {
			c := c.withWorkers(workers)
			c.requireSameResults(want, c.run())
		}
	})
}

// Workers can share one wide head by its columns.
func TestBitsDoNotDependOnSplittingAHead(t *testing.T) {
	withProcs(t, 16)
	eachRule(t, func(t *testing.T, op *rule.Rule) {
		for _, length := range []int{1, 50} {
			spec := synth.Spec{Rule: op, T: length, H: 1, K: 24, V: 203, Gate: synth.Key, State: true}
			for _, c := range draw(t, spec).onEachSet() {
				want := c.withWorkers(1).run()
				for _, workers := range []int{2, 7} {
					c := c.withWorkers(workers)
					c.requireSameResults(want, c.run())
				}
			}
		}
	})
}

// Such a state is too large for one call of a kernel, and the columns that each of eight workers gets are not.
func TestAVeryLargeState(t *testing.T) {
	withProcs(t, 8)
	spec := synth.Spec{Rule: rules.GLA, T: 21, H: 1, K: 1030, V: 1061, Gate: synth.Key, State: true}
	c := draw(t, spec).withWorkers(1)
	alone := c.named(c.forward())
	c.requireAgrees(c.expectOutputs(), alone)
	c = c.withWorkers(8)
	c.requireSameResults(alone, c.named(c.forward()))
}

func TestBitsDoNotDependOnTheBatch(t *testing.T) {
	eachArrangementAndSet(t, func(c call) {
		whole := c.run()
		for n, place := range sequencesOf(c) {
			alone := c.slice(place.axis, place.start, place.end)
			alone.in.State = at(c.in.State, sequenceAxis, n)
			alone.grad.State = at(c.grad.State, sequenceAxis, n)
			for name, got := range alone.run() {
				switch {
				case name == verify.DGamma: // a sum over all the sequences
				case verify.IsState(name):
					alone.requireSameBits(name, at(whole[name], sequenceAxis, n), got)
				default:
					alone.requireSameBits(name, place.of(whole[name]), got)
				}
			}
		}
	})
}

// A span is a range of indices along one axis.
type span struct{ axis, start, end int }

func (s span) of(x *floats) *floats { return x.Slice(s.axis, s.start, s.end) }

// sequencesOf returns where each sequence lies in the tensors that have tokens.
func sequencesOf(c call) []span {
	var places []span
	if c.in.Offsets == nil {
		for n := range c.in.V.Dim(batchAxis) {
			places = append(places, span{batchAxis, n, n + 1})
		}
		return places
	}
	for n, end := range c.in.Offsets[1:] {
		places = append(places, span{tokenAxis, c.in.Offsets[n], end})
	}
	return places
}

func finite(x float64) bool { return !math.IsNaN(x) && !math.IsInf(x, 0) }

// The call below has three sequences, and two groups of two heads. The bad value goes in the
// first head of the second sequence.
const spoiltStart, spoiltEnd, spoiltCallLength = 20, 90, 100

func TestNonFiniteStaysInItsSequenceAndGroup(t *testing.T) {
	tokens := []int{spoiltStart + 37, spoiltStart, spoiltEnd - 1}[:size{short: 1, usual: 3}.chosen()]
	eachRule(t, func(t *testing.T, op *rule.Rule) {
		spec := synth.Spec{Rule: op, T: spoiltCallLength, Hq: 2, Hk: 2, H: 4, K: 5, V: 6, State: true}
		spec.Regime = anyGate
		spec.Offsets = []int{0, spoiltStart, spoiltEnd, spoiltCallLength}
		for _, token := range tokens {
			for _, id := range []rule.ID{rule.Q, rule.K, rule.V} {
				for _, bad := range []float32{nan, inf} {
					spec.Seed++
					spec.Gate = inTurn(int(spec.Seed)/2, gateWidths(op)...)
					clean := draw(t, spec)
					spoilt := draw(t, spec)
					(*field(&spoilt.in, id)).Set(bad, 0, token, 0, 3)
					requireContained(clean, spoilt, token)
				}
			}
		}
	})
}

// requireContained requires that a bad value at a token shows wherever the oracle has it, and
// changes nothing that should be out of its reach.
func requireContained(clean, spoilt call, token int) {
	want := spoilt.expect()
	for _, c := range spoilt.onEachSet() {
		for _, chunk := range []int{0, 64}[:size{short: 1, usual: 2}.chosen()] {
			c := c.withChunk(chunk)
			clean.opt = c.opt
			before := clean.run()
			for name, got := range c.run() {
				for i, exact := range want[name].Data() {
					if !finite(exact) && finite(float64(got.Raw()[i])) {
						c.t.Fatalf("element %d of %s hides the bad value at token %d, in %v", i, name, token, c)
					}
				}
				for _, part := range outOfReach(c.in.Rule, name, got, token) {
					c.requireSameBits(name, part.of(before[name]), part.of(got))
				}
			}
		}
	}
}

// outOfReach returns the parts of a result that a bad value at a token must not change.
func outOfReach(op *rule.Rule, name string, result *floats, token int) []span {
	secondGroup := func(axis int) span { return span{axis, result.Dim(axis) / 2, result.Dim(axis)} }
	switch {
	case name == verify.DGamma:
		return []span{secondGroup(0)}
	case verify.IsState(name):
		return []span{{sequenceAxis, 0, 1}, {sequenceAxis, 2, 3}, secondGroup(stateHeadAxis)}
	}
	parts := []span{{tokenAxis, 0, spoiltStart}, {tokenAxis, spoiltEnd, spoiltCallLength}, secondGroup(headAxis)}
	// The recurrent rules promise that it reaches back no further than the start of its tile.
	if name == verify.O && op.Has(rule.State) {
		const tile = 16
		parts = append(parts, span{tokenAxis, 0, token - (token-spoiltStart)%tile})
	}
	return parts
}

// Calls of every rule and arrangement run at once.
func TestConcurrentCalls(t *testing.T) {
	withProcs(t, 4)
	start := make(chan struct{})
	var running sync.WaitGroup
	for _, op := range rules.All {
		for _, a := range arrangements(op) {
			a.spec.Gate = synth.GammaKey
			c := draw(t, a.spec)
			want := c.run()
			for workers := range 3 {
				running.Go(func() {
					<-start
					t.Run(fmt.Sprint(op, ",", a.name), func(t *testing.T) {
						c := c.withWorkers(workers)
						c.t = t
						c.requireSameResults(want, c.run())
					})
				})
			}
		}
	}
	close(start)
	running.Wait()
}

// smallestNormal is a variable so that halving it happens at run time.
var smallestNormal float32 = 0x1p-126

func TestCallsLeaveNothingBehind(t *testing.T) {
	withProcs(t, 4)
	eachRuleInTurn(t, func(t *testing.T, op *rule.Rule) {
		spec := synth.Spec{Rule: op, T: 40, Hq: 2, Hk: 2, H: 4, K: 8, V: 8, Gate: synth.GammaKey, State: true}
		spec.Offsets = []int{0, 1, 35, 40}
		requireNothingIsLeft(t, spec)

		// A head of its own reads its keys in the caller's memory, and is long enough for stretches.
		spec = synth.Spec{Rule: op, T: 1104, H: 1, K: 8, V: 8, Gate: synth.GammaKey, State: true}
		spec.Offsets = []int{0, 0, 0, 1104}
		requireNothingIsLeft(t, spec)
	})
}

func requireNothingIsLeft(t *testing.T, spec synth.Spec) {
	runtime.LockOSThread() // the floating-point mode belongs to the thread
	defer runtime.UnlockOSThread()
	goroutines := runtime.NumGoroutine()

	tensors, offsets := callAndForget(t, spec)

	require.NotZero(t, smallestNormal/2, "subnormals are still being flushed")
	runtime.GC() // one collection does not empty a sync.Pool, so what it holds would show
	for i, memory := range tensors {
		require.Nil(t, memory.Value(), "tensor %d is still referred to", i)
	}
	require.Nil(t, offsets.Value())

	deadline := time.Now().Add(time.Minute)
	for runtime.NumGoroutine() > goroutines {
		require.True(t, time.Now().Before(deadline), "a goroutine is still running")
		runtime.Gosched()
	}
}

// callAndForget makes every kind of call, and keeps only weak pointers to the arguments.
func callAndForget(t *testing.T, spec synth.Spec) (tensors []weak.Pointer[float32], offsets weak.Pointer[int]) {
	c := draw(t, spec).withWorkers(4)
	dst := c.destinations()
	for _, x := range slices.Concat(inputFields(&c.in), outputFields(&c.grad), destinationFields(&dst)) {
		tensors = append(tensors, weak.Make(&(*x).Raw()[0]))
	}

	c.runInto(dst)
	if spec.Rule.Has(rule.State) {
		c.serve(dst.out.O, pool.Route{From: []int{0, 1, 2}, To: []int{1, 0, 2}})
	}
	return tensors, weak.Make(&c.in.Offsets[0])
}
