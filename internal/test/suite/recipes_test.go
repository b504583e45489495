package suite

import (
	"math"
	"strings"
	"testing"

	"gonum.org/v1/gonum/mat"

	"github.com/linattn/linattn/delta"
	"github.com/linattn/linattn/dplr"
	"github.com/linattn/linattn/gla"
	"github.com/linattn/linattn/internal/check/random"
	"github.com/linattn/linattn/internal/check/rules"
	"github.com/linattn/linattn/internal/check/verify"
	"github.com/linattn/linattn/tensor"
)

// These tests hold the recipes for the delta rules in docs/porting.md to each model's own
// equations, written with matrices.

const recipeTokens, recipeHeads, recipeK, recipeV = 20, 4, 6, 5

// These are the shapes of a vector as wide as a key, of one as wide as a value, and of one number,
// for each token and head.
var (
	likeKeys   = []int{1, recipeTokens, recipeHeads, recipeK}
	likeValues = []int{1, recipeTokens, recipeHeads, recipeV}
	oneNumber  = []int{1, recipeTokens, recipeHeads}
)

// column returns one head of one token.
func column(x *floats, token, head int) *mat.VecDense {
	values := tensor.Convert[float64](at(at(x, tokenAxis, token), headAxis, head)).Data()
	return mat.NewVecDense(len(values), values)
}

// number returns the element of a [1,T,H] tensor.
func number(x *floats, token, head int) float64 { return float64(x.At(0, token, head)) }

// outer returns alpha·x yᵀ.
func outer(alpha float64, x, y mat.Vector) *mat.Dense {
	var m mat.Dense
	m.Outer(alpha, x, y)
	return &m
}

const recipeEpsilon = 1e-6

// unit normalises x in place, and returns it.
func unit(x *mat.VecDense) *mat.VecDense {
	x.ScaleVec(1/math.Sqrt(mat.Dot(x, x)+recipeEpsilon), x)
	return x
}

// decays returns diag(exp(g)), for one gate or for one for each key.
func decays(g *mat.VecDense) *mat.Dense {
	d := mat.NewDense(recipeK, recipeK, nil)
	for i := range recipeK {
		d.Set(i, i, math.Exp(g.AtVec(i%g.Len())))
	}
	return d
}

// eraser returns I - alpha·x yᵀ.
func eraser(alpha float64, x, y mat.Vector) *mat.Dense {
	m := outer(-alpha, x, y)
	for i := range x.Len() {
		m.Set(i, i, 1+m.At(i, i))
	}
	return m
}

// product multiplies matrices from left to right.
func product(factors ...mat.Matrix) *mat.Dense {
	var m mat.Dense
	m.Product(factors...)
	return &m
}

func negated(x *floats) *floats {
	return mapped(x, func(_ int, value float32) float32 { return -value })
}

// times multiplies x by y, which has either the same shape or one number for each row of x.
func times(x, y *floats) *floats {
	repeats := len(x.Data()) / len(y.Data())
	return mapped(x, func(i int, value float32) float32 { return value * y.Data()[i/repeats] })
}

// recur returns the outputs of a model, whose step updates a head's state of shape
// [K,V] and returns the query that reads it.
func recur(step func(s *mat.Dense, token, head int) *mat.VecDense) *floats {
	o := zeros(likeValues...)
	for h := range recipeHeads {
		s := mat.NewDense(recipeK, recipeV, nil)
		for t := range recipeTokens {
			query := step(s, t, h)
			var read mat.VecDense
			read.MulVec(s.T(), query)
			for j := range recipeV {
				o.Set(float32(read.AtVec(j)), 0, t, h, j)
			}
		}
	}
	return o
}

// Sₜ = (I - βkkᵀ)·diag(α)·Sₜ₋₁ + βkvᵀ, with two value heads for each head of q and k.
func TestPortingGatedDeltaNetAndKDA(t *testing.T) {
	const group = 2
	p := newPorting(t)
	q := p.signed(1, recipeTokens, recipeHeads/group, recipeK)
	k := p.signed(q.Shape()...)
	v := p.signed(likeValues...)
	beta := p.between(0, 2, oneNumber)
	for _, g := range []*floats{p.gates(oneNumber...), p.gates(likeKeys...)} {
		want := recur(func(s *mat.Dense, t, h int) *mat.VecDense {
			key := unit(column(k, t, h/group))
			b := number(beta, t, h)
			s.Add(product(eraser(b, key, key), decays(column(g, t, h)), s), outer(b, key, column(v, t, h)))
			query := unit(column(q, t, h/group))
			query.ScaleVec(1/math.Sqrt(recipeK), query)
			return query
		})
		in := delta.Inputs[float32]{Q: q, K: k, V: v, Beta: beta, G: g, NormEpsilon: recipeEpsilon}
		p.requireClose(verify.O, want, p.succeeded(delta.Forward(in, delta.Options{})).O)
	}
}

// Each token decays the state once, and then makes n corrections.
func TestPortingDeltaProduct(t *testing.T) {
	const n = 3
	p := newPorting(t)
	q := p.signed(likeKeys...)
	g := p.gates(oneNumber...)
	k := p.signed(1, n*recipeTokens, recipeHeads, recipeK)
	v := p.signed(1, n*recipeTokens, recipeHeads, recipeV)
	beta := p.between(0, 2, []int{1, n * recipeTokens, recipeHeads})
	want := recur(func(s *mat.Dense, t, h int) *mat.VecDense {
		s.Scale(math.Exp(number(g, t, h)), s)
		for i := n * t; i < n*(t+1); i++ {
			key := unit(column(k, i, h))
			b := number(beta, i, h)
			s.Add(product(eraser(b, key, key), s), outer(b, key, column(v, i, h)))
		}
		return unit(column(q, t, h))
	})

	in := delta.Inputs[float32]{K: k, V: v, Beta: beta, Scale: 1, NormEpsilon: recipeEpsilon}
	in.Q = zeros(k.Shape()...)
	in.G = zeros(beta.Shape()...)
	for t := range recipeTokens {
		first, last := n*t, n*t+n-1
		copy(at(in.G, tokenAxis, first).Data(), at(g, tokenAxis, t).Data())
		copy(at(in.Q, tokenAxis, last).Data(), at(q, tokenAxis, t).Data())
	}
	o := p.succeeded(delta.Forward(in, delta.Options{})).O
	byToken := p.reshape(o, recipeTokens, n, recipeHeads, recipeV).Permute(1, 0, 2, 3)
	p.requireClose(verify.O, want, at(byToken, 0, n-1))
}

// RWKV-7 keeps the transposed state: wkvₜ = wkvₜ₋₁·(diag(w) - κᵀ(rate⊙κ)) + vᵀk.
func TestPortingRWKV7(t *testing.T) {
	p := newPorting(t)
	r := p.signed(likeKeys...)
	k := p.signed(likeKeys...)
	v := p.signed(likeValues...)
	logW := p.between(-0.6, 0, likeKeys)
	rate := p.between(0, 1, likeKeys)
	kappa := random.Normalise(p.signed(likeKeys...))
	want := recur(func(s *mat.Dense, t, h int) *mat.VecDense {
		replaced := column(rate, t, h)
		replaced.MulElemVec(replaced, column(kappa, t, h))
		transition := decays(column(logW, t, h))
		transition.Sub(transition, outer(1, column(kappa, t, h), replaced))
		var wkv mat.Dense
		wkv.Add(product(s.T(), transition), outer(1, column(v, t, h), column(k, t, h)))
		s.Copy(wkv.T())
		return column(r, t, h)
	})
	in := dplr.Inputs[float32]{Q: r, K: k, V: v, A: negated(kappa), B: times(kappa, rate), G: logW, Scale: 1}
	p.requireClose(verify.O, want, p.succeeded(dplr.Forward(in, dplr.Options{})).O)
}

// Sₜ = (α - βkpᵀ)·Sₜ₋₁ + βkvᵀ, where the layer has given q, k and p length 1.
func TestPortingComba(t *testing.T) {
	p := newPorting(t)
	q := random.Normalise(p.signed(likeKeys...))
	k := random.Normalise(p.signed(likeKeys...))
	probe := random.Normalise(p.signed(likeKeys...)) // Comba's p
	v := p.signed(likeValues...)
	beta := p.between(0, 1, oneNumber)
	g := p.gates(oneNumber...)
	want := recur(func(s *mat.Dense, t, h int) *mat.VecDense {
		b := number(beta, t, h)
		transition := decays(column(g, t, h))
		transition.Sub(transition, outer(b, column(k, t, h), column(probe, t, h)))
		s.Add(product(transition, s), outer(b, column(k, t, h), column(v, t, h)))
		return column(q, t, h)
	})
	betaK := times(k, beta)
	in := dplr.Inputs[float32]{Q: q, K: betaK, V: v, A: negated(probe), B: betaK, G: g, Scale: 1}
	p.requireClose(verify.O, want, p.succeeded(dplr.Forward(in, dplr.Options{})).O)
}

// Sₜ = (I - k(b⊙k)ᵀ)·diag(α)·Sₜ₋₁ + k(w⊙v)ᵀ
func TestPortingGDN2(t *testing.T) {
	p := newPorting(t)
	q := p.signed(likeKeys...)
	k := random.Normalise(p.signed(likeKeys...))
	v := p.signed(likeValues...)
	b := p.between(0, 1, likeKeys)
	w := p.between(0, 1, likeValues)
	g := p.gates(likeKeys...)
	want := recur(func(s *mat.Dense, t, h int) *mat.VecDense {
		key := column(k, t, h)
		var erased, written mat.VecDense
		erased.MulElemVec(column(b, t, h), key)
		written.MulElemVec(column(w, t, h), column(v, t, h))
		s.Add(product(eraser(1, key, &erased), decays(column(g, t, h)), s), outer(1, key, &written))
		return column(q, t, h)
	})
	alpha := mapped(g, func(_ int, gate float32) float32 { return exp32(gate) })
	in := dplr.Inputs[float32]{Q: q, K: k, V: times(v, w), B: k, G: g, Scale: 1}
	in.A = negated(times(times(k, b), alpha))
	p.requireClose(verify.O, want, p.succeeded(dplr.Forward(in, dplr.Options{})).O)
}

// This covers each of ONNX's update rules. TestPortingONNX covers the packing of the heads.
func TestPortingONNXRules(t *testing.T) {
	p := newPorting(t)
	q := p.signed(likeKeys...)
	k := random.Normalise(p.signed(likeKeys...))
	v := p.signed(likeValues...)
	beta := p.between(0, 1, oneNumber)
	g := p.gates(oneNumber...)
	for updateRule, in := range map[string]inputs{
		"linear":      {Rule: rules.GLA},
		"gated":       {Rule: rules.GLA, G: g},
		"delta":       {Rule: rules.Delta, Beta: beta},
		"gated_delta": {Rule: rules.Delta, Beta: beta, G: g},
	} {
		want := recur(func(s *mat.Dense, t, h int) *mat.VecDense {
			value := column(v, t, h)
			if strings.HasPrefix(updateRule, "gated") {
				s.Scale(math.Exp(number(g, t, h)), s)
			}
			if strings.HasSuffix(updateRule, "delta") {
				var retrieved mat.VecDense
				retrieved.MulVec(s.T(), column(k, t, h))
				value.SubVec(value, &retrieved)
				value.ScaleVec(number(beta, t, h), value)
			}
			s.RankOne(s, 1, column(k, t, h), value)
			return column(q, t, h)
		})
		in.Q, in.K, in.V = q, k, v
		in.Scale = 1
		p.requireClose(verify.O, want, call{t: t, in: in}.forward().O)
	}
}

// Value head i of a tiled layout belongs to key head i mod Hk.
func TestPortingTiledGroups(t *testing.T) {
	const keyHeads = 2
	p := newPorting(t)
	q := p.signed(1, recipeTokens, keyHeads, recipeK)
	k := p.signed(q.Shape()...)
	v := p.signed(likeValues...)
	want := recur(func(s *mat.Dense, t, h int) *mat.VecDense {
		s.RankOne(s, 1, column(k, t, h%keyHeads), column(v, t, h))
		return column(q, t, h%keyHeads)
	})
	regroup := func(x *floats) *floats {
		tiled := p.reshape(x, recipeTokens, recipeHeads/keyHeads, keyHeads, recipeV)
		return p.reshape(tiled.Permute(0, 2, 1, 3).Contiguous(), x.Shape()...)
	}
	in := gla.Inputs[float32]{Q: q, K: k, V: regroup(v), Scale: 1}
	p.requireClose(verify.O, regroup(want), p.succeeded(gla.Forward(in, gla.Options{})).O)
}
