// Package synth makes seeded random inputs for tests, benchmarks and the command.
package synth

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/linattn/linattn/decay"
	"github.com/linattn/linattn/gla"
	"github.com/linattn/linattn/internal/call"
	"github.com/linattn/linattn/internal/check/rules"
	"github.com/linattn/linattn/tensor"
)

// A Gate is a kind of gate.
type Gate string

// The kinds of gate.
const (
	None       Gate = "none"
	Gamma      Gate = "gamma"
	Token      Gate = "token"
	Key        Gate = "key"
	GammaToken Gate = "gamma+token"
	GammaKey   Gate = "gamma+key"
)

// Gates lists the kinds that a rule has. Only gla has Gamma.
func Gates(rule call.Rule) []Gate {
	if rule.Has(call.Gamma) {
		return []Gate{None, Gamma, Token, Key, GammaToken, GammaKey}
	}
	return []Gate{None, Token, Key}
}

// A Regime draws one gate.
type Regime func(*rand.Rand) float64

// Mild draws gates as a GLA layer at the start of training makes them.
func Mild(r *rand.Rand) float64 { return -math.Log1p(math.Exp(r.NormFloat64())) / 16 }

// Constant always draws g.
func Constant(g float64) Regime { return func(*rand.Rand) float64 { return g } }

// Uniform draws between two gates.
func Uniform(lo, hi float64) Regime {
	return func(r *rand.Rand) float64 { return lo + (hi-lo)*r.Float64() }
}

// A Spec describes a call. B defaults to 1, Hq and Hk to H, and Regime to [Mild].
type Spec struct {
	Rule                  call.Rule
	B, T, Hq, Hk, H, K, V int
	Offsets               []int
	Gate                  Gate
	Regime                Regime // of G; Gamma is that of the first Lightning layer
	State                 bool   // whether there is an initial state, and a gradient at the final one
	Norm                  bool   // whether the delta rule normalises q and k itself; if not, k is drawn with length 1
	Seed                  uint64
}

// Standard returns the shape that speeds are quoted at.
func Standard(rule call.Rule, gate Gate) Spec {
	return Spec{Rule: rule, T: 4096, H: 16, K: 128, V: 128, Gate: gate, Norm: true}
}

// A Shape is a call that the benchmarks time and the tests check, with either width of gate.
type Shape struct {
	Name string
	Spec
}

// Shapes has the standard shape for each rule, and those of well-known models.
var Shapes = []Shape{
	{"gla", Standard(call.GLA, None)},
	{"delta", Standard(call.Delta, None)},
	{"dplr", Standard(call.DPLR, None)},
	{"narrow", Spec{T: 4096, H: 32, K: 64, V: 64}},
	{"wide", Spec{T: 4096, H: 4, K: 256, V: 512}},
	{"Mamba-2", Spec{T: 2048, Hq: 1, Hk: 1, H: 64, K: 128, V: 64}},
	{"Qwen", Spec{Rule: call.Delta, T: 4096, Hq: 16, Hk: 16, H: 32, K: 128, V: 128, Norm: true}},
	{"OLMo", Spec{Rule: call.Delta, T: 4096, H: 16, K: 96, V: 192, Norm: true}},
	{"RWKV-7", Spec{Rule: call.DPLR, T: 4096, H: 32, K: 64, V: 64}},
}

// Make returns the inputs and the gradients at the outputs.
func (s Spec) Make() (in rules.Args[float32], grad gla.Outputs[float32]) {
	r := rand.New(rand.NewPCG(s.Seed, 0))
	b, hq, hk := cmp.Or(s.B, 1), cmp.Or(s.Hq, s.H), cmp.Or(s.Hk, s.H)
	normal := func(shape ...int) *tensor.Tensor[float32] { return Fill(r, (*rand.Rand).NormFloat64, shape...) }
	in = rules.Args[float32]{Rule: s.Rule, Q: normal(b, s.T, hq, s.K), K: normal(b, s.T, hk, s.K), V: normal(b, s.T, s.H, s.V), Offsets: s.Offsets}
	grad.O = normal(b, s.T, max(hq, s.H), s.V)
	if s.State {
		n := b
		if s.Offsets != nil {
			n = len(s.Offsets) - 1
		}
		in.State, grad.State = normal(n, s.H, s.K, s.V), normal(n, s.H, s.K, s.V)
	}
	if s.Regime == nil {
		s.Regime = Mild
	}
	switch s.Gate {
	case Token, GammaToken:
		in.G = Fill(r, s.Regime, b, s.T, s.H)
	case Key, GammaKey:
		in.G = Fill(r, s.Regime, b, s.T, s.H, s.K)
	}
	if s.Rule.Has(call.Gamma) && (s.Gate == Gamma || s.Gate == GammaToken || s.Gate == GammaKey) {
		in.Gamma = decay.Lightning(s.H, 0, 20)
	}
	switch s.Rule {
	case call.Delta:
		if in.Beta = Fill(r, Uniform(0, 2), b, s.T, s.H); s.Norm {
			in.NormEpsilon = 1e-6
		} else {
			Normalise(in.K)
		}
	case call.DPLR: // as in RWKV-7
		in.A, in.B = Normalise(normal(b, s.T, hk, s.K)), Fill(r, Uniform(0, 1), b, s.T, hk, s.K)
		for i, a := range in.A.Data() {
			in.B.Data()[i] *= -a
		}
	}
	return in, grad
}

// Normalise scales each vector along the last axis of x to length 1, and returns x.
func Normalise(x *tensor.Tensor[float32]) *tensor.Tensor[float32] {
	for row := range slices.Chunk(x.Data(), x.Dim(x.Rank()-1)) {
		var square float64
		for _, v := range row {
			square += float64(v) * float64(v)
		}
		for i := range row {
			row[i] = float32(float64(row[i]) / math.Sqrt(square))
		}
	}
	return x
}

// Fill returns a tensor of draws.
func Fill(r *rand.Rand, draw func(*rand.Rand) float64, shape ...int) *tensor.Tensor[float32] {
	t := tensor.New[float32](shape...)
	data := t.Data()
	for i := range data {
		data[i] = float32(draw(r))
	}
	return t
}

// As returns the arguments with the tokens' vectors and the gradient of O stored as To.
func As[To, From gla.Element](in rules.Args[From], grad gla.Outputs[From]) (rules.Args[To], gla.Outputs[To]) {
	same := func(t *tensor.Tensor[float32]) *tensor.Tensor[float32] { return t }
	return call.Map(in, tensor.Convert[To, From], same), gla.Outputs[To]{O: tensor.Convert[To](grad.O), State: grad.State}
}
