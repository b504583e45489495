//go:build !race

// The race detector makes sync.Pool drop what it is given.

package suite

import (
	"cmp"
	"runtime"
	"runtime/debug"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/linattn/linattn/internal/check/rules"
	"github.com/linattn/linattn/internal/check/synth"
	"github.com/linattn/linattn/internal/rule"
	"github.com/linattn/linattn/pool"
	"github.com/linattn/linattn/tensor"
)

// allocated returns what a call allocates, with the collector held off.
func allocated(t *testing.T, run func() error) (objects, bytes uint64) {
	defer debug.SetGCPercent(debug.SetGCPercent(-1))
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	err := run()
	runtime.ReadMemStats(&after)
	require.NoError(t, err)
	return after.Mallocs - before.Mallocs, after.TotalAlloc - before.TotalAlloc
}

func TestWarmCallsDoNotAllocate(t *testing.T) {
	withProcs(t, 2)
	eachRule(t, testWarmCallsDoNotAllocate)
}

func testWarmCallsDoNotAllocate(t *testing.T, op *rule.Rule) {
	for name, s := range arrangements {
		s.Rule, s.Gate, s.State, s.Norm = op, synth.GammaKey, true, true
		in, grad := synth.As[tensor.BFloat16](s.Make())
		out, d := destinations(in)
		for workers, most := range map[int]uint64{1: 0, 2: 8} {
			opt, fewest := rule.Options{Workers: workers}, most+1
			// The runtime allocates now and then on its own account.
			for range 10 {
				objects, _ := allocated(t, func() error { return cmp.Or(rule.ForwardInto(out, in, opt), rule.BackwardInto(d, in, grad, opt)) })
				fewest = min(fewest, objects)
			}
			require.LessOrEqual(t, fewest, most, name)
		}
	}
}

// scratch returns the bytes that a call allocates when the pool is empty.
func scratch(t *testing.T, run func() error) float64 {
	runtime.GC() // two collections empty it
	runtime.GC()
	_, bytes := allocated(t, run)
	return float64(bytes)
}

func TestScratchIsSmall(t *testing.T) {
	if testing.Short() {
		t.Skip("long")
	}
	withProcs(t, 2)
	x, state, opt := zeros(1, 8192, 16, 128), zeros(1, 16, 128, 128), rule.Options{Workers: 2}
	eachRule(t, func(t *testing.T, op *rule.Rule) {
		for _, gates := range [][]int{x.Shape()[:3], x.Shape()} {
			in, d := inputs{Rule: op, Q: x, K: x, V: x, G: zeros(gates...)}, gradients{G: zeros(gates...)}
			if op == rules.DPLR {
				in.Own = [rule.Owned]*floats{x, x}
			}
			if len(gates) == 3 {
				in.Gamma = map[bool]*floats{true: zeros(16)}[op.Has(rule.Gamma)]
			}
			// On one worker, since a second makes its scratch only if it is in time for a task.
			forward := func(length int) float64 {
				return scratch(t, func() error {
					return rule.ForwardInto(outputs{State: state}, tokens(in, 0, length), rule.Options{Workers: 1})
				})
			}
			require.InEpsilon(t, forward(256), forward(8192), 0.02)

			for _, length := range []int{4096, 8192} {
				in, d, do := tokens(in, 0, length), tokens(d, 0, length), x.Slice(1, 0, length)
				share := scratch(t, func() error { return rule.BackwardInto(d, in, outputs{O: do}, opt) }) / float64(3*4*len(do.Data()))
				t.Logf("T = %d, gates %v: %.1f%% of Q, K and V", length, gates[3:], 100*share)
				require.Less(t, share, map[*rule.Rule]float64{rules.GLA: 0.05, rules.Delta: 1. / 3, rules.DPLR: 1. / 3}[op])
			}
		}
	})
}

func TestWarmServeDoesNotAllocate(t *testing.T) {
	route := pool.Route{From: []int{3, 0, 3, pool.None}, To: []int{0, 3, 1, 2}, Snapshots: []pool.Snapshot{{Sequence: 2, Tokens: 7, To: 4}}}
	eachRule(t, func(t *testing.T, op *rule.Rule) {
		in, grad := synth.Spec{Rule: op, T: 42, H: 2, K: 8, V: 40, Gate: synth.Token, Norm: true, Offsets: []int{0, 1, 2, 42, 42}}.Make()
		for _, in.State = range []*floats{zeros(5, 2, 8, 40), zeros(5, 2, 40, 8).Permute(0, 1, 3, 2), zeros(40, 8, 2, 5).Permute(3, 2, 1, 0)} {
			var err error
			require.Zero(t, testing.AllocsPerRun(20, func() { err = rule.Serve(grad.O, in, route, rule.Options{Workers: 1}) }))
			require.NoError(t, err)
		}
	})
}
