package suite

import (
	"math"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/linattn/linattn/delta"
	"github.com/linattn/linattn/gla"
	"github.com/linattn/linattn/internal/check/oracle"
	"github.com/linattn/linattn/internal/check/rules"
	"github.com/linattn/linattn/internal/check/synth"
	"github.com/linattn/linattn/internal/check/verify"
	"github.com/linattn/linattn/internal/rule"
	"github.com/linattn/linattn/internal/simd"
	"github.com/linattn/linattn/internal/test/testkit"
	"github.com/linattn/linattn/tensor"
)

// arguments is everything that a forward and a backward call take.
type arguments struct {
	inputs
	grad, out outputs
	d         gradients
	opt       rule.Options
}

// goodArguments updates the state in place.
func goodArguments(op *rule.Rule) *arguments {
	a := new(arguments)
	a.inputs, a.grad = synth.Spec{Rule: op, T: 16, Hq: 2, Hk: 2, H: 4, K: 3, V: 5, Gate: synth.GammaKey, State: true}.Make()
	a.out, a.d = destinations(a.inputs)
	a.out.State = a.State
	return a
}

func (a *arguments) forward() error  { return rule.ForwardInto(a.out, a.inputs, a.opt) }
func (a *arguments) backward() error { return rule.BackwardInto(a.d, a.inputs, a.grad, a.opt) }

func (a *arguments) writableBits() (bits []uint32) {
	for _, x := range append(inputFields(&a.d), &a.out.O, &a.out.State) {
		if *x != nil {
			for _, value := range (*x).Raw() {
				bits = append(bits, math.Float32bits(value))
			}
		}
	}
	return bits
}

type refusal struct {
	spoil    func(*arguments)
	sentinel error
	message  string
}

func (r refusal) require(t *testing.T, op *rule.Rule, calls ...func(*arguments) error) {
	t.Helper()
	a := goodArguments(op)
	r.spoil(a)
	before := a.writableBits()
	for _, try := range calls {
		err := try(a)
		require.ErrorIs(t, err, r.sentinel, r.message)
		require.ErrorContains(t, err, r.message)
		require.Equal(t, before, a.writableBits(), "%s: something was written", r.message)
	}
}

// everyCall has each way to pass inputs to an operator or the oracle.
var everyCall = []func(*arguments) error{
	(*arguments).forward, (*arguments).backward,
	func(a *arguments) error { _, err := rule.Forward(a.inputs, a.opt); return err },
	func(a *arguments) error { _, err := rule.Backward(a.inputs, a.grad, a.opt); return err },
	func(a *arguments) error { _, err := new(oracle.Meter).Forward(oracle.Widen(a.inputs)); return err },
	func(a *arguments) error {
		_, err := new(oracle.Meter).Backward(oracle.Widen(a.inputs), oracle.Results{})
		return err
	},
}

func TestBadInputs(t *testing.T) {
	for _, r := range []refusal{
		{func(a *arguments) { a.Q = nil }, gla.ErrShape, "Q is nil, want [B T Hq K]"},
		{func(a *arguments) { a.K = nil }, gla.ErrShape, "K is nil"},
		{func(a *arguments) { a.V = new(floats) }, gla.ErrShape, "V is a zero-value tensor"},
		{func(a *arguments) { a.State = new(floats) }, gla.ErrShape, "State is a zero-value tensor"},
		{func(a *arguments) { a.Q = zeros(16, 2, 3) }, gla.ErrShape, "Q has shape [16 2 3]"},
		{func(a *arguments) { a.Q = zeros(1, 1, 16, 2, 3) }, gla.ErrShape, "Q has 5 axes"},
		{func(a *arguments) { a.K = zeros(1, 16, 2, 4) }, gla.ErrShape, "K has shape [1 16 2 4], want [1 16 2 3]"},
		{func(a *arguments) { a.V = zeros(1, 15, 4, 5) }, gla.ErrShape, "V has shape [1 15 4 5], want [1 16 4 5]"},
		{func(a *arguments) { a.V = zeros(1, 16, 4, 0) }, gla.ErrShape, "from 1 to 65536"},
		{func(a *arguments) { a.K = zeros(1, 16, 3, 3) }, gla.ErrShape, "K has 3 heads"},
		{func(a *arguments) { a.K = zeros(1, 16, 8, 3) }, gla.ErrShape, "K has 8 heads"},
		{func(a *arguments) { a.Q = zeros(1, 16, 6, 3) }, gla.ErrShape, "Q has 6 heads"},
		{func(a *arguments) { a.G = zeros(1, 16, 4, 1) }, gla.ErrShape, "G has shape [1 16 4 1], want [1 16 4] = [B T H] or [1 16 4 3]"},
		{func(a *arguments) { a.State = zeros(1, 4, 5, 3) }, gla.ErrShape, "State has shape [1 4 5 3], want [1 4 3 5]"},
		{func(a *arguments) { x := zeros(1<<20, 0, 1, 1<<10); a.Q, a.K, a.V = x, x, x }, gla.ErrShape, "State would be"},
		{func(a *arguments) {
			x := zeros(0, 1<<14, 1, 1)
			a.Q, a.K, a.V = zeros(0, 1<<14, 1<<16, 1), x, zeros(0, 1<<14, 1, 1<<16)
		}, gla.ErrShape, "O would be"},
		{func(a *arguments) { a.Offsets = []int{0, 12, 8, 16} }, gla.ErrOffsets, "Offsets[2] is 8, want at least the 12"},
		{func(a *arguments) { a.Offsets = []int{0, 5, 12} }, gla.ErrOffsets, "Offsets[2] is 12, want the last to be T = 16"},
		{func(a *arguments) { a.Offsets = []int{1, 16} }, gla.ErrOffsets, "Offsets[0] is 1"},
		{func(a *arguments) { a.Offsets = []int{} }, gla.ErrOffsets, "Offsets is empty"},
		{func(a *arguments) { x := zeros(2, 1, 1, 1); a.Q, a.K, a.V, a.Offsets = x, x, x, []int{0, 1} }, gla.ErrOffsets, "B is 2"},
		{func(a *arguments) { a.G.Set(0.25, 0, 15, 3, 1) }, gla.ErrGate, "G: illegal gate: got 0.25 at [0 15 3 1]"},
		{func(a *arguments) { a.G.Set(nan, 0, 2, 0, 2) }, gla.ErrGate, "got NaN at [0 2 0 2]"},
		{func(a *arguments) { a.Scale = math.NaN() }, gla.ErrOption, "Scale is NaN"},
		{func(a *arguments) { a.Scale = -1e39 }, gla.ErrOption, "Scale is -1e+39"},
	} {
		for _, op := range rules.All {
			r.require(t, op, everyCall...)
		}
	}
}

func TestBadInputsOfOneRule(t *testing.T) {
	for op, refusals := range map[*rule.Rule][]refusal{
		rules.GLA: {
			{func(a *arguments) { a.Gamma = zeros(2) }, gla.ErrShape, "Gamma has shape [2], want [4]"},
			{func(a *arguments) { a.Gamma.Set(1e-6, 3) }, gla.ErrGate, "at [3]"},
			{func(a *arguments) { a.Gamma.Set(nan, 0) }, gla.ErrGate, "Gamma: illegal gate: got NaN"},
		},
		rules.Delta: {
			{func(a *arguments) { a.Beta = zeros(1, 16, 2) }, gla.ErrShape, "Beta has shape [1 16 2], want [1 16 4]"},
			{func(a *arguments) { a.Beta.Set(2.5, 0, 7, 3) }, delta.ErrBeta, "got 2.5 at [0 7 3], want a number in [0, 2]; if it is a logit"},
			{func(a *arguments) { a.Beta.Set(-1e-9, 0, 15, 0) }, delta.ErrBeta, "at [0 15 0]"},
			{func(a *arguments) { a.G, a.d.G = nil, nil; a.Beta.Set(nan, 0, 0, 0) }, delta.ErrBeta, "got NaN at [0 0 0]"},
			{func(a *arguments) { a.NormEpsilon = -1 }, gla.ErrOption, "NormEpsilon is -1"},
			{func(a *arguments) { a.NormEpsilon = math.NaN() }, gla.ErrOption, "NormEpsilon is NaN"},
		},
		rules.DPLR: {
			{func(a *arguments) { a.Own[0] = nil }, gla.ErrShape, "A is nil, want [B T Hk K]"},
			{func(a *arguments) { a.Own[1] = nil }, gla.ErrShape, "B is nil"},
			{func(a *arguments) { a.Own[1] = zeros(1, 16, 4, 3) }, gla.ErrShape, "B has shape [1 16 4 3], want [1 16 2 3]"},
		},
	} {
		for _, r := range refusals {
			r.require(t, op, everyCall...)
		}
	}
}

func TestBadOptions(t *testing.T) {
	for _, r := range []refusal{
		{func(a *arguments) { a.opt.ChunkSize = 1025 }, gla.ErrOption, "ChunkSize is 1025, want 1 to 1024"},
		{func(a *arguments) { a.opt.ChunkSize = -1 }, gla.ErrOption, "ChunkSize is -1"},
		{func(a *arguments) { a.opt.Workers = -1 }, gla.ErrOption, "Workers is -1"},
	} {
		for _, op := range rules.All {
			r.require(t, op, everyCall[:4]...)
		}
	}
}

func TestBadDestinations(t *testing.T) {
	for _, r := range []refusal{
		{func(a *arguments) { a.out.O = zeros(1, 16, 2, 5) }, gla.ErrShape, "dst.O has shape [1 16 2 5], want [1 16 4 5]"},
		{func(a *arguments) { a.out.State = new(floats) }, gla.ErrShape, "dst.State is a zero-value tensor"},
		{func(a *arguments) { a.out.O = a.V }, gla.ErrOverlap, "dst.O shares memory with V"},
		{func(a *arguments) { a.out.State = within(a.out.O, 1, 4, 3, 5) }, gla.ErrOverlap, "dst.State shares memory with dst.O"},
		{func(a *arguments) { a.out.State = within(a.State, 1, 4, 5, 3).Permute(0, 1, 3, 2) }, gla.ErrOverlap, "dst.State shares memory with State"},
	} {
		for _, op := range rules.All {
			r.require(t, op, (*arguments).forward)
		}
	}
	for _, r := range []refusal{
		{func(a *arguments) { a.grad.O = a.Q }, gla.ErrShape, "grad.O has shape [1 16 2 3]"},
		{func(a *arguments) { a.grad.State = a.Gamma }, gla.ErrShape, "grad.State has shape [4]"},
		{func(a *arguments) { a.d.G = zeros(1, 16, 4) }, gla.ErrShape, "dst.G has shape [1 16 4], want [1 16 4 3]"},
		{func(a *arguments) { a.Gamma = nil }, gla.ErrShape, "want nil because the input Gamma is nil"},
		{func(a *arguments) { a.d.K = a.d.Q }, gla.ErrOverlap, "dst.K shares memory with dst.Q"},
		{func(a *arguments) { a.d.V = a.grad.O }, gla.ErrOverlap, "dst.V shares memory with grad.O"},
		{func(a *arguments) { a.d.State = a.grad.State }, gla.ErrOverlap, "dst.State shares memory with grad.State"},
		{func(a *arguments) { a.d.Gamma = within(a.G, 4) }, gla.ErrOverlap, "dst.Gamma shares memory with G"},
	} {
		r.require(t, rules.GLA, (*arguments).backward)
	}
	refusal{func(a *arguments) { a.d.Beta = a.Beta }, gla.ErrOverlap, "dst.Beta shares memory with Beta"}.require(t, rules.Delta, (*arguments).backward)
	refusal{func(a *arguments) { a.d.Own[1] = a.d.Own[0] }, gla.ErrOverlap, "dst.B shares memory with dst.A"}.require(t, rules.DPLR, (*arguments).backward)
}

// within returns a tensor over the last elements of x.
func within(x *floats, shape ...int) *floats {
	part, _ := tensor.FromSlice(x.Data()[len(x.Data())-len(zeros(shape...).Data()):], shape...)
	return part
}

func TestEveryGateIsScreened(t *testing.T) {
	withProcs(t, 4)
	testkit.EachSet(t, func(t *testing.T, set simd.Set) {
		for _, s := range []synth.Spec{{Rule: rules.GLA, B: 2, T: 70, H: 3, K: 2, V: 1, Gate: synth.Token}, {Rule: rules.GLA, B: 2, T: 35, H: 2, K: 3, V: 1, Gate: synth.Key}} {
			in, _ := s.Make()
			for i, g := range in.G.Data() {
				in.G.Data()[i] = 1e-45
				require.ErrorIs(t, rule.ForwardInto(outputs{}, in, rule.Options{Workers: 3}), gla.ErrGate, i)
				in.G.Data()[i] = g
			}
			require.Contains(t, run(t, in, outputs{}, rule.Options{}), verify.O)
		}
	})
}

// There are enough gates here for every worker to screen some of them.
func TestParallelScreening(t *testing.T) {
	withProcs(t, 4)
	in, _ := synth.Spec{Rule: rules.GLA, T: 2048, H: 4, K: 128, V: 1, Gate: synth.Key}.Make()
	for token := 0; token < 2048; token += unlessShort(7, 31) {
		in.G.Set(1, 0, token, 3, 127)
		require.ErrorIs(t, rule.ForwardInto(outputs{}, in, rule.Options{Workers: 4}), gla.ErrGate, token)
		in.G.Set(0, 0, token, 3, 127)
	}
}
