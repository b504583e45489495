package suite

import (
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
	"github.com/linattn/linattn/internal/simd"
	"github.com/linattn/linattn/pool"
)

func TestBitsDoNotDependOnWorkers(t *testing.T) {
	withProcs(t, 16)
	eachArrangement(t, bothWidths, func(t *testing.T, in inputs, grad outputs) {
		want := run(t, in, grad, rule.Options{Workers: 1})
		for _, workers := range []int{0, 2, 3, 8, math.MaxInt} {
			requireSameResults(t, want, run(t, in, grad, rule.Options{Workers: workers}), workers)
		}
	})
}

func TestBitsDoNotDependOnSplittingAHead(t *testing.T) {
	withProcs(t, 16)
	eachRuleAndSet(t, func(t *testing.T, op *rule.Rule, set simd.Set) {
		for _, length := range []int{1, 50} {
			in, grad := synth.Spec{Rule: op, T: length, H: 1, K: 24, V: 203, Gate: synth.Key, State: true}.Make()
			want := run(t, in, grad, rule.Options{Workers: 1})
			for _, workers := range []int{2, 7} {
				requireSameResults(t, want, run(t, in, grad, rule.Options{Workers: workers}), workers)
			}
		}
	})
}

func TestBitsDoNotDependOnTheBatch(t *testing.T) {
	eachArrangement(t, bothWidths, func(t *testing.T, in inputs, grad outputs) {
		whole := run(t, in, grad, rule.Options{})
		for n := range in.State.Dim(0) {
			part := func(x *floats, isState bool) *floats {
				if isState || in.Offsets == nil {
					return x.Slice(0, n, n+1)
				}
				return x.Slice(1, in.Offsets[n], in.Offsets[n+1])
			}
			alone := slice(in, 0, n%in.Q.Dim(0), n%in.Q.Dim(0)+1)
			if in.Offsets != nil {
				alone = tokens(in, in.Offsets[n], in.Offsets[n+1])
			}
			alone.State = part(in.State, true)
			for name, got := range run(t, alone, outputs{O: part(grad.O, false), State: part(grad.State, true)}, rule.Options{}) {
				if name != verify.DGamma {
					requireSameBits(t, part(whole[name], verify.IsState(name)), got, name, n)
				}
			}
		}
	})
}

func finite(x float64) bool { return !math.IsNaN(x) && !math.IsInf(x, 0) }

func TestNonFiniteStaysInItsSequenceAndGroup(t *testing.T) {
	const start, end, tile = 20, 90, 16 // of the second sequence, which gets the bad value in its first group
	eachRuleAndSet(t, func(t *testing.T, op *rule.Rule, set simd.Set) {
		for i := range 36 {
			bad, field, at := []float32{nan, inf}[i%2], i/2%3, start+[]int{0, 37, 69}[i/6%3]
			opt := rule.Options{ChunkSize: []int{0, 64}[i/18]}
			in, grad := synth.Spec{Rule: op, T: 100, Hq: 2, Hk: 2, H: 4, K: 5, V: 6, Offsets: []int{0, start, end, 100},
				Gate: bothWidths[i/3%2], Regime: anyGate, State: true, Seed: uint64(i)}.Make()
			clean := run(t, in, grad, opt)
			(*inputFields(&in)[field]).Set(bad, 0, at, 0, 3)
			want := expect(t, in, grad)

			for name, got := range run(t, in, grad, opt) {
				for e, x := range got.Data() {
					require.False(t, finite(float64(x)) && !finite(want[name].Data()[e]), "case %d hides it in %s[%d]", i, name, e)
				}
				same := func(axis, lo, hi int) {
					requireSameBits(t, clean[name].Slice(axis, lo, hi), got.Slice(axis, lo, hi), name, i)
				}
				switch {
				case name == verify.DGamma:
					same(0, 2, 4)
				case verify.IsState(name):
					same(0, 0, 1)
					same(0, 2, 3)
					same(1, 2, 4)
				default:
					same(1, 0, start)
					same(1, end, 100)
					same(2, got.Dim(2)/2, got.Dim(2))
				}
				if name == verify.O {
					same(1, 0, at-(at-start)%tile)
				}
			}
		}
	})
}

func TestConcurrentCalls(t *testing.T) {
	withProcs(t, 4)
	var calls sync.WaitGroup
	for name, s := range arrangements {
		s.Rule, s.Gate, s.State = rules.All[len(name)%3], synth.GammaKey, true
		in, grad := s.Make()
		want := run(t, in, grad, rule.Options{})
		for workers := range 3 {
			calls.Go(func() {
				t.Run("", func(t *testing.T) {
					for range 3 {
						requireSameResults(t, want, run(t, in, grad, rule.Options{Workers: workers}))
					}
				})
			})
		}
	}
	calls.Wait()
}

// smallest is a variable so that halving it happens at run time.
var smallest float32 = 0x1p-126

func TestCallsLeaveNothingBehind(t *testing.T) { eachRule(t, testCallsLeaveNothingBehind) }

func testCallsLeaveNothingBehind(t *testing.T, op *rule.Rule) {
	withProcs(t, 4)
	runtime.LockOSThread() // the floating-point mode belongs to the thread
	defer runtime.UnlockOSThread()
	goroutines := runtime.NumGoroutine()

	var memory []weak.Pointer[float32]
	in, grad := synth.Spec{Rule: op, T: 40, Hq: 2, Hk: 2, H: 4, K: 8, V: 8, Offsets: []int{0, 1, 35, 40}, Gate: synth.GammaKey, State: true}.Make()
	out, d := destinations(in)
	for _, x := range slices.Concat(inputFields(&in), inputFields(&d), []**floats{&grad.O, &grad.State, &out.O, &out.State}) {
		memory = append(memory, weak.Make(&(*x).Raw()[0]))
	}
	offsets := weak.Make(&in.Offsets[0])
	runInto(t, out, d, in, grad, rule.Options{Workers: 4})
	require.NoError(t, rule.Serve(out.O, in, pool.Route{From: []int{0, 1, 2}, To: []int{1, 0, 2}}, rule.Options{Workers: 4}))
	in, grad, out, d = inputs{}, outputs{}, outputs{}, gradients{}

	require.NotZero(t, smallest/2)
	runtime.GC() // one collection does not empty a sync.Pool, so what it holds would show
	require.Equal(t, -1, slices.IndexFunc(memory, func(p weak.Pointer[float32]) bool { return p.Value() != nil }))
	require.Nil(t, offsets.Value())
	for deadline := time.Now().Add(time.Minute); runtime.NumGoroutine() > goroutines; runtime.Gosched() {
		require.True(t, time.Now().Before(deadline), "a goroutine is still running")
	}
}
