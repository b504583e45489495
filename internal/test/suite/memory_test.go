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

// allocated returns what a function allocates, with the collector held off.
func allocated(t *testing.T, run func() error) (objects, bytes uint64) {
	defer debug.SetGCPercent(debug.SetGCPercent(-1))
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	err := run()
	runtime.ReadMemStats(&after)
	require.NoError(t, err)
	return after.Mallocs - before.Mallocs, after.TotalAlloc - before.TotalAlloc
}

// requireAllocatesAtMost gives a function several tries. The first makes its scratch, and the
// runtime allocates now and then on its own account.
func requireAllocatesAtMost(t *testing.T, most uint64, run func() error) {
	var objects uint64
	for range 10 {
		objects, _ = allocated(t, run)
		if objects <= most {
			return
		}
	}
	t.Fatalf("a warm call allocates %d objects, want at most %d", objects, most)
}

func TestWarmCallsDoNotAllocate(t *testing.T) {
	withProcs(t, 2)
	eachRuleInTurn(t, func(t *testing.T, op *rule.Rule) {
		for _, a := range arrangements(op) {
			t.Run(a.name, func(t *testing.T) {
				a.spec.Gate = synth.GammaKey
				a.spec.Norm = true
				c := storedAs[tensor.BFloat16](draw(t, a.spec))
				dst := c.destinations()
				bothPasses := func() error {
					forwardErr := rule.ForwardInto(dst.out, c.in, c.opt)
					backwardErr := rule.BackwardInto(dst.d, c.in, c.grad, c.opt)
					return cmp.Or(forwardErr, backwardErr)
				}

				c.opt.Workers = 1
				requireAllocatesAtMost(t, 0, bothPasses)
				c.opt.Workers = 2
				requireAllocatesAtMost(t, 8, bothPasses) // to start goroutines
			})
		}
	})
}

func TestWarmStretchesDoNotAllocate(t *testing.T) {
	const workers = 3 // With two, gla would run its sweeps side by side instead.
	withProcs(t, workers)
	for _, op := range spreadRules {
		spec := synth.Spec{Rule: op, T: 1100, H: 1, K: 8, V: 70, Gate: synth.GammaKey, State: true}
		c := draw(t, spec).withWorkers(workers)
		dst := c.destinations()
		requireAllocatesAtMost(t, 8, func() error { return rule.BackwardInto(dst.d, c.in, c.grad, c.opt) })
	}
}

func TestWarmServeDoesNotAllocate(t *testing.T) {
	const slots = 5
	route := pool.Route{
		From:      []int{3, 0, 3, pool.None},
		To:        []int{0, 3, 1, 2},
		Snapshots: []pool.Snapshot{{Sequence: 2, Tokens: 7, To: 4}},
	}
	eachRuleInTurn(t, func(t *testing.T, op *rule.Rule) {
		skipWithout(t, op, rule.State)
		spec := synth.Spec{Rule: op, T: 42, H: 2, K: 8, V: 40, Gate: synth.Token, Norm: true}
		spec.Offsets = []int{0, 1, 2, 42, 42}
		c := draw(t, spec).withWorkers(1)
		for _, order := range [][4]int{rowMajor, {0, 1, 3, 2}, {3, 2, 1, 0}} {
			c.in.State = place(&arena{layout: layout{order: order}, t: t}, drawPool(spec, slots))
			requireAllocatesAtMost(t, 0, func() error { return rule.Serve(c.grad.O, c.in, route, c.opt) })
		}
	})
}

// scratch returns the bytes that a call allocates when no earlier call's scratch is left.
func scratch(t *testing.T, run func() error) float64 {
	runtime.GC() // two collections empty a sync.Pool
	runtime.GC()
	_, bytes := allocated(t, run)
	return float64(bytes)
}

// standardZeros returns a call in the standard shape, but for its length. Its arguments are zeros
// that share their memory, which is far quicker than drawing them.
func standardZeros(t *testing.T, op *rule.Rule, gate synth.Gate, length int) call {
	spec := synth.Standard(op, gate)
	spec.T = 1
	c := draw(t, spec)
	memory := make([]float32, length*len(c.in.V.Data()))
	lengthen := func(x *floats) *floats {
		shape := x.Shape()
		if len(shape) == 1 {
			return x
		}
		shape[tokenAxis] = length
		longer, err := tensor.FromSlice(memory[:length*len(x.Data())], shape...)
		require.NoError(t, err)
		return longer
	}
	c.in = rule.Map(c.in, lengthen, lengthen)
	c.grad.O = lengthen(c.grad.O)
	return c
}

const bytesPerElement = 4

// declaredScratch returns the bytes that a rule is documented to keep for each token of a call.
func declaredScratch(c call) float64 {
	tensors := rules.Of(c.in.Rule).OwnInScratch
	if tensors == 0 {
		return 0
	}
	return float64(bytesPerElement * tensors * len(c.in.Own[0].Data()))
}

func TestForwardScratchDoesNotGrowWithT(t *testing.T) {
	if testing.Short() {
		t.Skip("long")
	}
	eachRuleInTurn(t, func(t *testing.T, op *rule.Rule) {
		skipWithout(t, op, rule.State)
		for _, gate := range gateWidths(op) {
			// A second worker makes its scratch only if it is in time for a task, so there is none.
			c := standardZeros(t, op, gate, size{usual: 1024, long: 8192}.chosen()).withWorkers(1)
			dst := outputs{State: c.tokens(0, 0).poisonedOutputs().State}
			forward := func(c call) float64 {
				run := func() error { return rule.ForwardInto(dst, c.in, c.opt) }
				// The scratch is so small that what another goroutine allocates meanwhile would show.
				return min(scratch(t, run), scratch(t, run)) - declaredScratch(c)
			}
			require.InEpsilon(t, forward(c.tokens(0, 128)), forward(c), 0.02)
		}
	})
}

func TestBackwardScratchIsSmall(t *testing.T) {
	if testing.Short() {
		t.Skip("long")
	}
	withProcs(t, 2)
	eachRuleInTurn(t, func(t *testing.T, op *rule.Rule) {
		skipWithout(t, op, rule.State)
		most := 1.0 / 3
		if rules.Of(op).OnlyAdds {
			most = 0.05 // it solves for no values, and so stores nothing for each token
		}
		for _, gate := range gateWidths(op) {
			c := standardZeros(t, op, gate, size{usual: 4096, long: 8192}.chosen()).withWorkers(2)
			// The gradient at the gates needs every sweep, and the checkpoints besides.
			dst := gradients{K: zeros(c.in.K.Shape()...)}
			if op.Has(rule.G) {
				dst = gradients{G: zeros(c.in.G.Shape()...)}
			}
			bytes := scratch(t, func() error { return rule.BackwardInto(dst, c.in, c.grad, c.opt) })
			bytes -= declaredScratch(c)

			elements := len(c.in.Q.Data()) + len(c.in.K.Data()) + len(c.in.V.Data())
			share := bytes / float64(bytesPerElement*elements)
			t.Logf("gate %s: %.1f%% of Q, K and V", gate, 100*share)
			require.Less(t, share, most)
		}
	})
}

// What a head keeps for each token is kept once, however many workers share the head.
func TestWorkersShareAHeadsScratch(t *testing.T) {
	const workers = 8
	withProcs(t, workers)
	c := draw(t, synth.Spec{Rule: rules.Delta, T: 8192, H: 1, K: 32, V: 64, Gate: synth.Key})
	dst := c.destinations()
	bytesOn := func(workers int) float64 {
		c := c.withWorkers(workers)
		return scratch(t, func() error { return rule.BackwardInto(dst.d, c.in, c.grad, c.opt) })
	}
	require.Less(t, bytesOn(workers), 1.5*bytesOn(1))
}
