package suite

import (
	"cmp"
	"math"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/mat"

	"github.com/linattn/linattn/delta"
	"github.com/linattn/linattn/dplr"
	"github.com/linattn/linattn/internal/check/random"
	"github.com/linattn/linattn/internal/check/rules"
	"github.com/linattn/linattn/internal/check/synth"
	"github.com/linattn/linattn/internal/check/verify"
	"github.com/linattn/linattn/internal/rule"
	"github.com/linattn/linattn/tensor"
)

// These hold the recipes for the delta rules in docs/porting.md to each model's own
// equations, written with matrices.

// column returns one head of one token.
func column(x *floats, token, head int) *mat.VecDense {
	values := tensor.Convert[float64](x.Slice(1, token, token+1).Slice(2, head, head+1)).Data()
	return mat.NewVecDense(len(values), values)
}

// mapped returns f of each element of x, and of its position.
func mapped(x *floats, f func(i int, x float32) float32) *floats {
	y := tensor.Convert[float32](x)
	for i, value := range y.Data() {
		y.Data()[i] = f(i, value)
	}
	return y
}

func outer(alpha float64, x, y mat.Vector) *mat.Dense {
	var m mat.Dense
	m.Outer(alpha, x, y)
	return &m
}

func unit(x *mat.VecDense) *mat.VecDense {
	x.ScaleVec(1/math.Sqrt(mat.Dot(x, x)+1e-6), x)
	return x
}

// decays returns diag(exp(g)) for gates of either width.
func decays(g *mat.VecDense, width int) *mat.Dense {
	d := mat.NewDense(width, width, nil)
	for i := range width {
		d.Set(i, i, math.Exp(g.AtVec(i%g.Len())))
	}
	return d
}

// eraser returns I - x yᵀ·alpha.
func eraser(alpha float64, x, y mat.Vector) *mat.Dense {
	m := outer(-alpha, x, y)
	m.Add(m, decays(mat.NewVecDense(1, nil), x.Len()))
	return m
}

// update sets s to the product of some factors, plus a write.
func update(s, write *mat.Dense, factors ...mat.Matrix) {
	var product mat.Dense
	product.Product(factors...)
	s.Add(&product, write)
}

const recipeTokens, recipeHeads, recipeK, recipeV = 20, 4, 6, 5

// recur returns the outputs of a model, whose step updates a head's state of shape
// [K,V] and returns the query that reads it.
func recur(step func(s *mat.Dense, token, head int) *mat.VecDense) *floats {
	o := zeros(1, recipeTokens, recipeHeads, recipeV)
	for h := range recipeHeads {
		s := mat.NewDense(recipeK, recipeV, nil)
		for t := range recipeTokens {
			var read mat.VecDense
			read.MulVec(s.T(), step(s, t, h))
			for j := range recipeV {
				o.Set(float32(read.AtVec(j)), 0, t, h, j)
			}
		}
	}
	return o
}

func (a arrays) byToken(lo, hi float64, width ...int) *floats {
	return a.uniform(lo, hi, append([]int{1, recipeTokens, recipeHeads}, width...)...)
}

func (a arrays) require(want *floats, got outputs, err error) {
	require.NoError(a, err)
	requireClose(a, verify.O, want, got.O)
}

// Sₜ = (I - βkkᵀ)·diag(α)·Sₜ₋₁ + βkvᵀ, with two value heads for each head of q and k.
func TestPortingGatedDeltaNetAndKDA(t *testing.T) {
	a := newArrays(t)
	q, k := a.uniform(-1, 1, 1, recipeTokens, 2, recipeK), a.uniform(-1, 1, 1, recipeTokens, 2, recipeK)
	v, beta := a.byToken(-1, 1, recipeV), a.byToken(0, 2)
	for _, g := range []*floats{a.byToken(-1, 0), a.byToken(-1, 0, recipeK)} {
		want := recur(func(s *mat.Dense, t, h int) *mat.VecDense {
			key, b, query := unit(column(k, t, h/2)), column(beta, t, h).AtVec(0), unit(column(q, t, h/2))
			update(s, outer(b, key, column(v, t, h)), eraser(b, key, key), decays(column(g, t, h), recipeK), s)
			query.ScaleVec(1/math.Sqrt(recipeK), query)
			return query
		})
		got, err := delta.Forward(delta.Inputs[float32]{Q: q, K: k, V: v, Beta: beta, G: g, NormEpsilon: 1e-6}, delta.Options{})
		a.require(want, outputs(got), err)
	}
}

// Each token decays the state once, and then makes n corrections.
func TestPortingDeltaProduct(t *testing.T) {
	const n = 3
	a := newArrays(t)
	q, g := a.byToken(-1, 1, recipeK), a.byToken(-1, 0)
	k, v := a.uniform(-1, 1, 1, n*recipeTokens, recipeHeads, recipeK), a.uniform(-1, 1, 1, n*recipeTokens, recipeHeads, recipeV)
	beta := a.uniform(0, 2, 1, n*recipeTokens, recipeHeads)
	want := recur(func(s *mat.Dense, t, h int) *mat.VecDense {
		s.Scale(math.Exp(column(g, t, h).AtVec(0)), s)
		for i := n * t; i < n*t+n; i++ {
			key, b := unit(column(k, i, h)), column(beta, i, h).AtVec(0)
			update(s, outer(b, key, column(v, i, h)), eraser(b, key, key), s)
		}
		return unit(column(q, t, h))
	})

	in := delta.Inputs[float32]{Q: zeros(k.Shape()...), K: k, V: v, Beta: beta, G: zeros(beta.Shape()...), Scale: 1, NormEpsilon: 1e-6}
	for t := range recipeTokens {
		copy(in.G.Slice(1, n*t, n*t+1).Data(), g.Slice(1, t, t+1).Data())
		copy(in.Q.Slice(1, n*t+n-1, n*t+n).Data(), q.Slice(1, t, t+1).Data())
	}
	got, err := delta.Forward(in, delta.Options{})
	require.NoError(t, err)
	last := a.reshaped(got.O, recipeTokens, n, recipeHeads, recipeV).Slice(1, n-1, n).Permute(1, 0, 2, 3)
	requireClose(t, verify.O, want, last)
}

// RWKV-7 keeps the transposed state: wkvₜ = wkvₜ₋₁·(diag(w) - κᵀ(rate⊙κ)) + vᵀk.
func TestPortingRWKV7(t *testing.T) {
	a := newArrays(t)
	r, k, v := a.byToken(-1, 1, recipeK), a.byToken(-1, 1, recipeK), a.byToken(-1, 1, recipeV)
	logW, rate, kappa := a.byToken(-0.6, 0, recipeK), a.byToken(0, 1, recipeK), random.Normalise(a.byToken(-1, 1, recipeK))
	want := recur(func(s *mat.Dense, t, h int) *mat.VecDense {
		replaced, transition, wkv := column(rate, t, h), decays(column(logW, t, h), recipeK), mat.DenseCopyOf(s.T())
		replaced.MulElemVec(replaced, column(kappa, t, h))
		transition.Sub(transition, outer(1, column(kappa, t, h), replaced))
		update(wkv, outer(1, column(v, t, h), column(k, t, h)), wkv, transition)
		s.Copy(wkv.T())
		return column(r, t, h)
	})
	got, err := dplr.Forward(dplr.Inputs[float32]{
		Q: r, K: k, V: v, G: logW, Scale: 1,
		A: mapped(kappa, func(_ int, x float32) float32 { return -x }),
		B: mapped(kappa, func(i int, x float32) float32 { return x * rate.Data()[i] }),
	}, dplr.Options{})
	a.require(want, outputs(got), err)
}

// Sₜ = (α - βkpᵀ)·Sₜ₋₁ + βkvᵀ
func TestPortingComba(t *testing.T) {
	a := newArrays(t)
	q, k, p := a.byToken(-1, 1, recipeK), a.byToken(-0.5, 0.5, recipeK), a.byToken(-0.5, 0.5, recipeK)
	v, beta, g := a.byToken(-1, 1, recipeV), a.byToken(0, 1), a.byToken(-1, 0)
	want := recur(func(s *mat.Dense, t, h int) *mat.VecDense {
		b, transition := column(beta, t, h).AtVec(0), decays(column(g, t, h), recipeK)
		transition.Sub(transition, outer(b, column(k, t, h), column(p, t, h)))
		update(s, outer(b, column(k, t, h), column(v, t, h)), transition, s)
		return column(q, t, h)
	})
	betaK := mapped(k, func(i int, x float32) float32 { return x * beta.Data()[i/recipeK] })
	got, err := dplr.Forward(dplr.Inputs[float32]{
		Q: q, K: betaK, V: v, A: mapped(p, func(_ int, x float32) float32 { return -x }), B: betaK, G: g, Scale: 1,
	}, dplr.Options{})
	a.require(want, outputs(got), err)
}

// Sₜ = (I - k(b⊙k)ᵀ)·diag(α)·Sₜ₋₁ + k(w⊙v)ᵀ
func TestPortingGDN2(t *testing.T) {
	a := newArrays(t)
	q, k, v := a.byToken(-1, 1, recipeK), random.Normalise(a.byToken(-1, 1, recipeK)), a.byToken(-1, 1, recipeV)
	b, w, g := a.byToken(0, 1, recipeK), a.byToken(0, 1, recipeV), a.byToken(-1, 0, recipeK)
	want := recur(func(s *mat.Dense, t, h int) *mat.VecDense {
		key, erased, written := column(k, t, h), column(b, t, h), column(w, t, h)
		erased.MulElemVec(erased, key)
		written.MulElemVec(written, column(v, t, h))
		update(s, outer(1, key, written), eraser(1, key, erased), decays(column(g, t, h), recipeK), s)
		return column(q, t, h)
	})
	got, err := dplr.Forward(dplr.Inputs[float32]{
		Q: q, K: k, B: k, G: g, Scale: 1,
		V: mapped(v, func(i int, x float32) float32 { return x * w.Data()[i] }),
		A: mapped(k, func(i int, x float32) float32 { return -x * b.Data()[i] * exp32(g.Data()[i]) }),
	}, dplr.Options{})
	a.require(want, outputs(got), err)
}

// TestPortingONNX has the rule "gated", and the packing of the heads.
func TestPortingONNXRules(t *testing.T) {
	a := newArrays(t)
	q, k, v := a.byToken(-1, 1, recipeK), random.Normalise(a.byToken(-1, 1, recipeK)), a.byToken(-1, 1, recipeV)
	beta, g := a.byToken(0, 1), a.byToken(-1, 0)
	for op, in := range map[string]inputs{
		"linear": {Rule: rules.GLA}, "gated": {Rule: rules.GLA, G: g}, "delta": {Rule: rules.Delta, Beta: beta}, "gated_delta": {Rule: rules.Delta, Beta: beta, G: g},
	} {
		want := recur(func(s *mat.Dense, t, h int) *mat.VecDense {
			value := column(v, t, h)
			if strings.HasPrefix(op, "gated") {
				s.Scale(math.Exp(column(g, t, h).AtVec(0)), s)
			}
			if strings.HasSuffix(op, "delta") {
				var retrieved mat.VecDense
				retrieved.MulVec(s.T(), column(k, t, h))
				value.SubVec(value, &retrieved)
				value.ScaleVec(column(beta, t, h).AtVec(0), value)
			}
			s.RankOne(s, 1, column(k, t, h), value)
			return column(q, t, h)
		})
		in.Q, in.K, in.V, in.Scale = q, k, v, 1
		requireClose(t, verify.O, want, forward(t, in, rule.Options{}).O)
	}
}

// Value head i of a tiled layout belongs to key head i mod Hk.
func TestPortingTiledGroups(t *testing.T) {
	const keyHeads, group = 2, recipeHeads / 2
	a := newArrays(t)
	q, k := a.uniform(-1, 1, 1, recipeTokens, keyHeads, recipeK), a.uniform(-1, 1, 1, recipeTokens, keyHeads, recipeK)
	v := a.byToken(-1, 1, recipeV)
	want := recur(func(s *mat.Dense, t, h int) *mat.VecDense {
		s.RankOne(s, 1, column(k, t, h%keyHeads), column(v, t, h))
		return column(q, t, h%keyHeads)
	})
	regroup := func(x *floats) *floats {
		swapped := a.reshaped(x, recipeTokens, group, keyHeads, recipeV).Permute(0, 2, 1, 3).Contiguous()
		return a.reshaped(swapped, x.Shape()...)
	}
	requireClose(t, verify.O, regroup(want), forward(t, inputs{Rule: rules.GLA, Q: q, K: k, V: regroup(v), Scale: 1}, rule.Options{}).O)
}

func TestPaddingWithZeroKeysAndGates(t *testing.T) {
	eachRule(t, func(t *testing.T, op *rule.Rule) {
		in, _ := synth.Spec{Rule: op, T: 30, H: 2, K: 8, V: 8, Gate: synth.Key, State: true, Norm: true}.Make()
		want, padding := forward(t, tokens(in, 0, 21), rule.Options{}), tokens(in, 21, 30)
		for _, x := range []*floats{padding.K, padding.G, cmp.Or(padding.Own[1], padding.K)} {
			clear(x.Data())
		}
		requireClose(t, verify.FinalState, want.State, forward(t, in, rule.Options{}).State)
	})
}
