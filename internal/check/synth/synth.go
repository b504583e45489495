// Package synth makes seeded random inputs for tests, benchmarks and the command.
package synth

import (
	"cmp"
	"math"
	"math/rand/v2"

	"github.com/linattn/linattn/decay"
	"github.com/linattn/linattn/gla"
	"github.com/linattn/linattn/internal/check/random"
	"github.com/linattn/linattn/internal/check/rules"
	"github.com/linattn/linattn/internal/rule"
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
func Gates(op *rule.Rule) []Gate {
	if op.Has(rule.Gamma) {
		return []Gate{None, Gamma, Token, Key, GammaToken, GammaKey}
	}
	return []Gate{None, Token, Key}
}

// Mild draws gates as a GLA layer at the start of training makes them.
func Mild(r *rand.Rand) float64 { return -math.Log1p(math.Exp(r.NormFloat64())) / 16 }

// A Spec describes a call. Rule defaults to gla, B to 1, Hq and Hk to H, and Regime to [Mild].
type Spec struct {
	Rule                  *rule.Rule
	B, T, Hq, Hk, H, K, V int
	Offsets               []int
	Gate                  Gate
	Regime                random.Draw // of G; Gamma is that of the first Lightning layer
	State                 bool        // whether there is an initial state, and a gradient at the final one
	Norm                  bool        // whether the delta rule normalises q and k itself; if not, k is drawn with length 1
	Seed                  uint64
}

// Standard returns the shape that speeds are quoted at.
func Standard(op *rule.Rule, gate Gate) Spec {
	return Spec{Rule: op, T: 4096, H: 16, K: 128, V: 128, Gate: gate, Norm: true}
}

// A Shape is a call that the benchmarks time and the tests check, with either width of gate.
type Shape struct {
	Name string
	Spec
}

// Shapes has the standard shape for each rule, and those of well-known models.
var Shapes = []Shape{
	{"gla", Standard(rules.GLA, None)},
	{"delta", Standard(rules.Delta, None)},
	{"dplr", Standard(rules.DPLR, None)},
	{"narrow", Spec{Rule: rules.GLA, T: 4096, H: 32, K: 64, V: 64}},
	{"wide", Spec{Rule: rules.GLA, T: 4096, H: 4, K: 256, V: 512}},
	{"Mamba-2", Spec{Rule: rules.GLA, T: 2048, Hq: 1, Hk: 1, H: 64, K: 128, V: 64}},
	{"Qwen", Spec{Rule: rules.Delta, T: 4096, Hq: 16, Hk: 16, H: 32, K: 128, V: 128, Norm: true}},
	{"OLMo", Spec{Rule: rules.Delta, T: 4096, H: 16, K: 96, V: 192, Norm: true}},
	{"RWKV-7", Spec{Rule: rules.DPLR, T: 4096, H: 32, K: 64, V: 64}},
}

// Make returns the inputs and the gradients at the outputs.
func (s Spec) Make() (in rule.Args[float32, float32], grad rule.Results[float32, float32]) {
	s.Rule = cmp.Or(s.Rule, rules.GLA)
	r := rand.New(rand.NewPCG(s.Seed, 0))
	b, hq, hk := cmp.Or(s.B, 1), cmp.Or(s.Hq, s.H), cmp.Or(s.Hk, s.H)
	normal := func(shape ...int) *tensor.Tensor[float32] { return random.Fill(r, (*rand.Rand).NormFloat64, shape...) }
	in = rule.Args[float32, float32]{Rule: s.Rule, Q: normal(b, s.T, hq, s.K), K: normal(b, s.T, hk, s.K), V: normal(b, s.T, s.H, s.V), Offsets: s.Offsets}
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
		in.G = random.Fill(r, s.Regime, b, s.T, s.H)
	case Key, GammaKey:
		in.G = random.Fill(r, s.Regime, b, s.T, s.H, s.K)
	}
	if s.Rule.Has(rule.Gamma) && (s.Gate == Gamma || s.Gate == GammaToken || s.Gate == GammaKey) {
		in.Gamma = decay.Lightning(s.H, 0, 20)
	}
	if s.Norm && s.Rule.HasNorm {
		in.NormEpsilon = 1e-6
	}
	if draw := rules.Of(s.Rule).Draw; draw != nil {
		draw(r, &in)
	}
	return in, grad
}

// As returns the arguments with the tokens' vectors and the gradient of O stored as To.
func As[To, From gla.Element](in rule.Args[From, float32], grad rule.Results[From, float32]) (rule.Args[To, float32], rule.Results[To, float32]) {
	same := func(t *tensor.Tensor[float32]) *tensor.Tensor[float32] { return t }
	return rule.Map(in, tensor.Convert[To, From], same), rule.Results[To, float32]{O: tensor.Convert[To](grad.O), State: grad.State}
}
