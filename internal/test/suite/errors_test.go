package suite

import (
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/linattn/linattn/delta"
	"github.com/linattn/linattn/gla"
	"github.com/linattn/linattn/internal/check/rules"
	"github.com/linattn/linattn/internal/check/synth"
	"github.com/linattn/linattn/internal/operand"
	"github.com/linattn/linattn/internal/rule"
)

// badInputs spoil what every rule has.
var badInputs = []refusal{
	{gla.ErrShape, "Q is nil, want [B T Hq K]", func(a *arguments) { a.Q = nil }},
	{gla.ErrShape, "K is nil", func(a *arguments) { a.K = nil }},
	{gla.ErrShape, "V is a zero-value tensor", func(a *arguments) { a.V = new(floats) }},
	{gla.ErrShape, "Q has shape [16 2 3]", func(a *arguments) { a.Q = zeros(16, 2, 3) }},
	{gla.ErrShape, "Q has 5 axes", func(a *arguments) { a.Q = zeros(1, 1, 16, 2, 3) }},
	{gla.ErrShape, "K has shape [1 16 2 4], want [1 16 2 3]", func(a *arguments) { a.K = zeros(1, 16, 2, 4) }},
	{gla.ErrShape, "V has shape [1 15 4 5], want [1 16 4 5]", func(a *arguments) { a.V = zeros(1, 15, 4, 5) }},
	{gla.ErrShape, "from 1 to 65536", func(a *arguments) { a.V = zeros(1, 16, 4, 0) }},
	{gla.ErrShape, "K has 3 heads", func(a *arguments) { a.K = zeros(1, 16, 3, 3) }},
	{gla.ErrShape, "K has 8 heads", func(a *arguments) { a.K = zeros(1, 16, 8, 3) }},
	{gla.ErrShape, "Q has 6 heads", func(a *arguments) { a.Q = zeros(1, 16, 6, 3) }},
	{gla.ErrShape, "O would be", func(a *arguments) {
		a.Q = zeros(0, 1<<14, 1<<16, 1)
		a.K = zeros(0, 1<<14, 1, 1)
		a.V = zeros(0, 1<<14, 1, 1<<16)
	}},

	{gla.ErrOffsets, "Offsets[2] is 8, want at least the 12", withOffsets(0, 12, 8, 16)},
	{gla.ErrOffsets, "Offsets[2] is 12, want the last to be T = 16", withOffsets(0, 5, 12)},
	{gla.ErrOffsets, "Offsets[0] is 1", withOffsets(1, 16)},
	{gla.ErrOffsets, "Offsets is empty", func(a *arguments) { a.Offsets = []int{} }},
	{gla.ErrOffsets, "B is 2", func(a *arguments) {
		a.useForQKV(zeros(2, 1, 1, 1))
		a.Offsets = []int{0, 1}
	}},

	{gla.ErrOption, "Scale is NaN", func(a *arguments) { a.Scale = math.NaN() }},
	{gla.ErrOption, "Scale is -1e+39", func(a *arguments) { a.Scale = -1e39 }},
}

func withOffsets(offsets ...int) func(*arguments) {
	return func(a *arguments) { a.Offsets = offsets }
}

func (a *arguments) useForQKV(x *floats) { a.Q, a.K, a.V = x, x, x }

// badOperands spoils each input after Q, K and V, in each way that its description forbids.
func badOperands(t *testing.T, op *rule.Rule) []refusal {
	var refusals []refusal
	good := goodArguments(t, op)
	for id := rule.Own; id < rule.Inputs; id++ {
		if op.Has(id) {
			refusals = append(refusals, badOperand(id, op.Operands[id], (*field(&good.inputs, id)).Shape())...)
		}
	}
	if op.Has(rule.State) {
		hugeBatch := func(a *arguments) { a.useForQKV(zeros(1<<20, 0, 1, 1<<10)) }
		refusals = append(refusals, refusal{gla.ErrShape, "State would be", hugeBatch})
	}
	return refusals
}

// badOperand spoils one input, whose right shape is given.
func badOperand(id rule.ID, d *rule.Description, shape []int) []refusal {
	replaceWith := func(x *floats) func(*arguments) {
		return func(a *arguments) { *field(&a.inputs, id) = x }
	}
	wrongShape := slices.Clone(shape)
	wrongShape[0]++
	refusals := []refusal{
		{gla.ErrShape, fmt.Sprint(d.Name, " has shape ", wrongShape, ", want"), replaceWith(zeros(wrongShape...))},
		{gla.ErrShape, d.Name + " is a zero-value tensor", replaceWith(new(floats))},
	}
	if d.Required {
		refusals = append(refusals, refusal{gla.ErrShape, d.Name + " is nil, want [", replaceWith(nil)})
	}
	if d.Legal == nil {
		return refusals
	}

	justBelow := math.Nextafter32(float32(d.Legal.Least), -inf)
	justAbove := math.Nextafter32(float32(d.Legal.Most), inf)
	for _, value := range []float32{nan, justBelow, justAbove} {
		if d.Legal.Contains(float64(value)) {
			continue // the range has no end on this side
		}
		elements := len(zeros(shape...).Data())
		for _, offset := range []int{0, elements - 1} {
			index := operand.Index(shape, offset)
			message := fmt.Sprintf("at %v, want %s", index, d.Legal.Want)
			spoil := func(a *arguments) { (*field(&a.inputs, id)).Set(value, index...) }
			refusals = append(refusals, refusal{d.Legal.Err, message, spoil})
		}
	}
	return refusals
}

func TestBadInputs(t *testing.T) {
	eachRule(t, func(t *testing.T, op *rule.Rule) {
		requireRefused(t, op, badInputs, everyCall...)
		requireRefused(t, op, badOperands(t, op), everyCall...)
	})
}

// TestBadInputs takes its expectations from the declarations. These spell some out in full, so
// that a wrong declaration shows too.
func TestBadInputsOfOneRule(t *testing.T) {
	const logitAdvice = "want a number in [0, 2]; if it is a logit"
	requireRefused(t, rules.GLA, []refusal{
		{gla.ErrShape, "G has shape [1 16 4 1], want [1 16 4] = [B T H] or [1 16 4 3]", func(a *arguments) {
			a.G = zeros(1, 16, 4, 1)
		}},
		{gla.ErrShape, "State has shape [1 4 5 3], want [1 4 3 5]", func(a *arguments) {
			a.State = zeros(1, 4, 5, 3)
		}},
		{gla.ErrShape, "Gamma has shape [2], want [4]", func(a *arguments) { a.Gamma = zeros(2) }},
		{gla.ErrGate, "G: illegal gate: got 0.25 at [0 15 3 1]", func(a *arguments) {
			a.G.Set(0.25, 0, 15, 3, 1)
		}},
		{gla.ErrGate, "Gamma: illegal gate: got NaN at [3]", func(a *arguments) { a.Gamma.Set(nan, 3) }},
	}, everyCall...)

	requireRefused(t, rules.Delta, []refusal{
		{gla.ErrShape, "Beta has shape [1 16 2], want [1 16 4]", func(a *arguments) {
			a.Beta = zeros(1, 16, 2)
		}},
		{gla.ErrGate, "got 0.25 at [0 15 3 1]", func(a *arguments) { a.G.Set(0.25, 0, 15, 3, 1) }},
		{delta.ErrBeta, "got 2.5 at [0 7 3], " + logitAdvice, func(a *arguments) { a.Beta.Set(2.5, 0, 7, 3) }},
		{delta.ErrBeta, "got -0.125 at [0 15 0]", func(a *arguments) { a.Beta.Set(-0.125, 0, 15, 0) }},
		{delta.ErrBeta, "got NaN at [0 0 0]", func(a *arguments) {
			a.G, a.d.G = nil, nil // β is checked even when there are no gates to check
			a.Beta.Set(nan, 0, 0, 0)
		}},
	}, everyCall...)

	requireRefused(t, rules.DPLR, []refusal{
		{gla.ErrShape, "A is nil, want [B T Hk K]", func(a *arguments) { a.Own[0] = nil }},
		{gla.ErrShape, "B is nil", func(a *arguments) { a.Own[1] = nil }},
		{gla.ErrShape, "B has shape [1 16 4 3], want [1 16 2 3]", func(a *arguments) {
			a.Own[1] = zeros(1, 16, 4, 3)
		}},
		{gla.ErrGate, "got 0.25 at [0 15 3 1]", func(a *arguments) { a.G.Set(0.25, 0, 15, 3, 1) }},
	}, everyCall...)
}

func TestBadNormEpsilon(t *testing.T) {
	eachRule(t, func(t *testing.T, op *rule.Rule) {
		if !op.HasNorm {
			t.Skip("the rule has no norm")
		}
		requireRefused(t, op, []refusal{
			{gla.ErrOption, "NormEpsilon is -1", func(a *arguments) { a.NormEpsilon = -1 }},
			{gla.ErrOption, "NormEpsilon is NaN", func(a *arguments) { a.NormEpsilon = math.NaN() }},
		}, everyCall...)
	})
}

var badOptions = []refusal{
	{gla.ErrOption, "ChunkSize is 1025, want 1 to 1024", func(a *arguments) { a.opt.ChunkSize = 1025 }},
	{gla.ErrOption, "ChunkSize is -1", func(a *arguments) { a.opt.ChunkSize = -1 }},
	{gla.ErrOption, "Workers is -1", func(a *arguments) { a.opt.Workers = -1 }},
}

func TestBadOptions(t *testing.T) {
	eachRule(t, func(t *testing.T, op *rule.Rule) { requireRefused(t, op, badOptions, operatorCalls...) })
}

func TestBadOutputs(t *testing.T) {
	eachRule(t, func(t *testing.T, op *rule.Rule) {
		requireRefused(t, op, []refusal{
			{gla.ErrShape, "dst.O has shape [1 16 2 5], want [1 16 4 5]", func(a *arguments) {
				a.out.O = zeros(1, 16, 2, 5)
			}},
			{gla.ErrOverlap, "dst.O shares memory with V", func(a *arguments) { a.out.O = a.V }},
		}, forwardInto)
		if !op.Has(rule.State) {
			return
		}
		requireRefused(t, op, []refusal{
			{gla.ErrShape, "dst.State is a zero-value tensor", func(a *arguments) {
				a.out.State = new(floats)
			}},
			{gla.ErrOverlap, "dst.State shares memory with dst.O", func(a *arguments) {
				a.out.State = within(a.out.O, a.State.Shape()...)
			}},
			// Only the very same view may be updated in place.
			{gla.ErrOverlap, "dst.State shares memory with State", func(a *arguments) {
				transposed := a.State.Permute(0, 1, 3, 2).Shape()
				a.out.State = within(a.State, transposed...).Permute(0, 1, 3, 2)
			}},
		}, forwardInto)
	})
}

func TestBadGradients(t *testing.T) {
	eachRule(t, func(t *testing.T, op *rule.Rule) {
		refusals := []refusal{
			{gla.ErrShape, "grad.O has shape [1 16 2 3]", func(a *arguments) { a.grad.O = a.Q }},
			{gla.ErrOverlap, "dst.K shares memory with dst.Q", func(a *arguments) { a.d.K = a.d.Q }},
			{gla.ErrOverlap, "dst.V shares memory with grad.O", func(a *arguments) { a.d.V = a.grad.O }},
		}
		for id, d := range op.All() {
			if id < rule.Inputs {
				refusals = append(refusals, badGradient(id, d)...)
			}
		}
		requireRefused(t, op, refusals, backwardInto)
	})

	requireRefused(t, rules.GLA, []refusal{
		{gla.ErrShape, "dst.G has shape [1 16 4], want [1 16 4 3]", func(a *arguments) {
			a.d.G = zeros(1, 16, 4)
		}},
		{gla.ErrOverlap, "dst.Gamma shares memory with G", func(a *arguments) { a.d.Gamma = within(a.G, 4) }},
	}, backwardInto)
	requireRefused(t, rules.DPLR, []refusal{
		{gla.ErrOverlap, "dst.B shares memory with dst.A", func(a *arguments) { a.d.Own[1] = a.d.Own[0] }},
	}, backwardInto)
}

// badGradient spoils the destination for the gradient at one input.
func badGradient(id rule.ID, d *rule.Description) []refusal {
	name := "dst." + d.Name
	refusals := []refusal{
		{gla.ErrShape, name + " has shape [9]", func(a *arguments) { *field(&a.d, id) = zeros(9) }},
	}
	if !d.Required {
		dropInput := func(a *arguments) { *field(&a.inputs, id) = nil }
		message := "nil because the input " + d.Name + " is nil"
		refusals = append(refusals, refusal{gla.ErrShape, message, dropInput})
	}
	if id == rule.State { // whose gradient may overwrite it
		return append(refusals,
			refusal{gla.ErrShape, "grad.State has shape [4]", func(a *arguments) { a.grad.State = zeros(4) }},
			refusal{gla.ErrOverlap, name + " shares memory with grad.State", func(a *arguments) {
				a.d.State = a.grad.State
			}},
		)
	}
	overwriteInput := func(a *arguments) { *field(&a.d, id) = *field(&a.inputs, id) }
	return append(refusals, refusal{gla.ErrOverlap, name + " shares memory with " + d.Name, overwriteInput})
}

func TestEveryGateIsScreened(t *testing.T) {
	withProcs(t, 4)
	for _, spec := range []synth.Spec{
		{Rule: rules.GLA, B: 2, T: 70, H: 3, K: 2, V: 1, Gate: synth.Token},
		{Rule: rules.GLA, B: 2, T: 35, H: 2, K: 3, V: 1, Gate: synth.Key},
	} {
		for _, c := range draw(t, spec).withWorkers(3).onEachSet() {
			gates := c.in.G.Data()
			for i, legal := range gates {
				gates[i] = math.SmallestNonzeroFloat32
				require.ErrorIs(t, rule.ForwardInto(outputs{}, c.in, c.opt), gla.ErrGate, "gate %d of %v", i, c)
				gates[i] = legal
			}
			require.NoError(t, rule.ForwardInto(outputs{}, c.in, c.opt))
		}
	}
}

// There are enough gates here for every worker to screen some of them.
func TestParallelScreening(t *testing.T) {
	withProcs(t, 4)
	const length, heads, width = 2048, 4, 128
	k := zeros(1, length, heads, width)
	in := inputs{Rule: rules.GLA, Q: k, K: k, V: zeros(1, length, heads, 1), G: zeros(k.Shape()...)}
	stride := size{short: 31, usual: 31, long: 7}.chosen()
	for token := 0; token < length; token += stride {
		lastGate := []int{0, token, heads - 1, width - 1}
		in.G.Set(1, lastGate...)
		err := rule.ForwardInto(outputs{}, in, rule.Options{Workers: 4})
		require.ErrorIs(t, err, gla.ErrGate, "token %d", token)
		in.G.Set(0, lastGate...)
	}
}
