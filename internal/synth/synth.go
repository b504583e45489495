// Package synth makes seeded random inputs for tests, benchmarks and the command.
package synth

import (
	"cmp"
	"math"
	"math/rand/v2"

	"github.com/linattn/linattn/decay"
	"github.com/linattn/linattn/gla"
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

// Gates lists every kind.
var Gates = []Gate{None, Gamma, Token, Key, GammaToken, GammaKey}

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
	B, T, Hq, Hk, H, K, V int
	Offsets               []int
	Gate                  Gate
	Regime                Regime // of G; Gamma is that of the first Lightning layer
	State                 bool   // whether there is an initial state, and a gradient at the final one
	Seed                  uint64
}

// Standard returns the shape that speeds are quoted at.
func Standard(gate Gate) Spec { return Spec{T: 4096, H: 16, K: 128, V: 128, Gate: gate} }

// Make returns the inputs and the gradients at the outputs.
func (s Spec) Make() (in gla.Inputs[float32], grad gla.Outputs[float32]) {
	r := rand.New(rand.NewPCG(s.Seed, 0))
	b, hq, hk := cmp.Or(s.B, 1), cmp.Or(s.Hq, s.H), cmp.Or(s.Hk, s.H)
	normal := func(shape ...int) *tensor.Tensor[float32] { return Fill(r, (*rand.Rand).NormFloat64, shape...) }
	in = gla.Inputs[float32]{Q: normal(b, s.T, hq, s.K), K: normal(b, s.T, hk, s.K), V: normal(b, s.T, s.H, s.V), Offsets: s.Offsets}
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
	if s.Gate == Gamma || s.Gate == GammaToken || s.Gate == GammaKey {
		in.Gamma = decay.Lightning(s.H, 0, 20)
	}
	return in, grad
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

// As returns the arguments with Q, K, V and the gradient of O stored as To.
func As[To, From gla.Element](in gla.Inputs[From], grad gla.Outputs[From]) (gla.Inputs[To], gla.Outputs[To]) {
	convert := tensor.Convert[To, From]
	return gla.Inputs[To]{
		Q: convert(in.Q), K: convert(in.K), V: convert(in.V),
		Gamma: in.Gamma, G: in.G, State: in.State, Offsets: in.Offsets, Scale: in.Scale,
	}, gla.Outputs[To]{O: convert(grad.O), State: grad.State}
}
