package suite

import (
	"math"
	"math/cmplx"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/linattn/linattn/decay"
	"github.com/linattn/linattn/internal/check/random"
	"github.com/linattn/linattn/internal/check/rules"
	"github.com/linattn/linattn/internal/check/verify"
	"github.com/linattn/linattn/internal/rule"
	"github.com/linattn/linattn/tensor"
)

// Each test states another library's operator in that library's own terms, and
// holds the mapping in docs/porting.md to it.

// An arrays makes seeded arguments.
type arrays struct {
	*testing.T
	*rand.Rand
}

func newArrays(t *testing.T) arrays { return arrays{t, rand.New(rand.NewPCG(1, 2))} }

func (a arrays) uniform(lo, hi float64, shape ...int) *floats {
	return random.Fill(a.Rand, random.Uniform(lo, hi), shape...)
}

func (a arrays) reshaped(x *floats, shape ...int) *floats {
	view, err := x.Reshape(shape...)
	require.NoError(a, err)
	return view
}

func exp32(x float32) float32 { return float32(math.Exp(float64(x))) }

func add(x *floats, value float32, index ...int) { x.Set(x.At(index...)+value, index...) }

func TestPortingFlashLinearAttention(t *testing.T) {
	const tokens, heads, dk, dv = 20, 2, 4, 3
	a, cuSeqlens := newArrays(t), []int{0, 7, tokens}
	q, k, v := a.uniform(-1, 1, 1, tokens, heads, dk), a.uniform(-1, 1, 1, tokens, heads, dk), a.uniform(-1, 1, 1, tokens, heads, dv)
	h0, gk, g, gGamma := a.uniform(-1, 1, 2, heads, dk, dv), a.uniform(-1, 0, 1, tokens, heads, dk), a.uniform(-1, 0, 1, tokens, heads), a.uniform(-1, 0, heads)
	for _, c := range []struct {
		inputs
		gate func(t, h, i int) float32
	}{
		{inputs{G: gk}, func(t, h, i int) float32 { return gk.At(0, t, h, i) }},    // chunk_gla
		{inputs{G: g}, func(t, h, _ int) float32 { return g.At(0, t, h) }},         // chunk_simple_gla with g
		{inputs{Gamma: gGamma}, func(_, h, _ int) float32 { return gGamma.At(h) }}, // and with g_gamma
	} {
		o, ht := zeros(1, tokens, heads, dv), tensor.Convert[float32](h0)
		for n := range 2 {
			for t := cuSeqlens[n]; t < cuSeqlens[n+1]; t++ {
				for e := range heads * dk * dv {
					h, i, j := e/dv/dk, e/dv%dk, e%dv
					ht.Set(ht.At(n, h, i, j)*exp32(c.gate(t, h, i))+k.At(0, t, h, i)*v.At(0, t, h, j), n, h, i, j)
					add(o, q.At(0, t, h, i)*float32(math.Pow(dk, -0.5))*ht.At(n, h, i, j), 0, t, h, j)
				}
			}
		}
		out := forward(t, inputs{Rule: rules.GLA, Q: q, K: k, V: v, G: c.G, Gamma: c.Gamma, State: h0, Offsets: cuSeqlens}, rule.Options{})
		requireClose(t, verify.O, o, out.O)
		requireClose(t, verify.FinalState, ht, out.State)
	}
}

func TestPortingONNX(t *testing.T) {
	const tokens, qHeads, kvHeads, dk, dv, scale = 20, 4, 2, 5, 3, 0.25
	a := newArrays(t)
	query, key, value := a.uniform(-1, 1, 1, tokens, qHeads*dk), a.uniform(-1, 1, 1, tokens, kvHeads*dk), a.uniform(-1, 1, 1, tokens, kvHeads*dv)
	pastState := a.uniform(-1, 1, 1, kvHeads, dk, dv)
	for _, decayWidth := range []int{kvHeads, kvHeads * dk} {
		gates := a.uniform(-1, 0, 1, tokens, decayWidth)
		output, presentState := zeros(1, tokens, qHeads*dv), tensor.Convert[float32](pastState)
		for t := range tokens {
			for e := range kvHeads * dk * dv {
				h, i, j := e/dv/dk, e/dv%dk, e%dv
				s := exp32(gates.At(0, t, (h*dk+i)*decayWidth/(kvHeads*dk)))*presentState.At(0, h, i, j) + key.At(0, t, h*dk+i)*value.At(0, t, h*dv+j)
				presentState.Set(s, 0, h, i, j)
				for qh := h * qHeads / kvHeads; qh < (h+1)*qHeads/kvHeads; qh++ {
					add(output, scale*query.At(0, t, qh*dk+i)*s, 0, t, qh*dv+j)
				}
			}
		}
		in := inputs{
			Rule: rules.GLA,
			Q:    a.reshaped(query, 1, tokens, qHeads, dk), K: a.reshaped(key, 1, tokens, kvHeads, dk), V: a.reshaped(value, 1, tokens, kvHeads, dv),
			G: gates, State: pastState, Scale: scale,
		}
		if decayWidth > kvHeads {
			in.G = a.reshaped(gates, 1, tokens, kvHeads, dk)
		}
		out := forward(t, in, rule.Options{})
		requireClose(t, verify.O, a.reshaped(output, 1, tokens, qHeads, dv), out.O)
		requireClose(t, verify.FinalState, presentState, out.State)
	}
}

func TestPortingMamba2(t *testing.T) {
	const tokens, heads, groups, headDim, stateDim = 20, 4, 2, 3, 5
	a := newArrays(t)
	x, dt, A := a.uniform(-1, 1, 1, tokens, heads, headDim), a.uniform(0, 1, 1, tokens, heads), a.uniform(-2, 0, heads)
	B, C := a.uniform(-1, 1, 1, tokens, groups, stateDim), a.uniform(-1, 1, 1, tokens, groups, stateDim)
	ssmState := a.uniform(-1, 1, 1, heads, headDim, stateDim)

	y, final := zeros(x.Shape()...), tensor.Convert[float32](ssmState)
	for t := range tokens {
		for e := range heads * headDim * stateDim {
			h, p, n := e/stateDim/headDim, e/stateDim%headDim, e%stateDim
			step, group := dt.At(0, t, h), h/(heads/groups)
			final.Set(exp32(step*A.At(h))*final.At(0, h, p, n)+step*B.At(0, t, group, n)*x.At(0, t, h, p), 0, h, p, n)
			add(y, C.At(0, t, group, n)*final.At(0, h, p, n), 0, t, h, p)
		}
	}

	v, g, o := zeros(x.Shape()...), zeros(dt.Shape()...), zeros(x.Shape()...)
	for i, step := range dt.Data() {
		g.Data()[i] = step * A.At(i%heads)
		for p := range headDim {
			v.Data()[i*headDim+p] = step * x.Data()[i*headDim+p]
		}
	}
	state := ssmState.Permute(0, 1, 3, 2)
	require.NoError(t, rule.ForwardInto(outputs{O: o, State: state}, inputs{Rule: rules.GLA, Q: C, K: B, V: v, G: g, State: state, Scale: 1}, rule.Options{}))
	requireClose(t, verify.O, y, o)
	requireClose(t, verify.FinalState, final, ssmState)
}

// RetNet's parallel form is (QKᵀ ⊙ D)V, with each pair of dimensions as a complex
// number that is rotated by its position.
func TestPortingRetNet(t *testing.T) {
	const tokens, heads, dv, theta = 20, 3, 4, 0.3
	a := newArrays(t)
	q, k, v := a.uniform(-1, 1, 1, tokens, heads, 2), a.uniform(-1, 1, 1, tokens, heads, 2), a.uniform(-1, 1, 1, tokens, heads, dv)
	rotated := func(x *floats, t, h int) complex128 {
		return complex128(complex(x.At(0, t, h, 0), x.At(0, t, h, 1))) * cmplx.Rect(1, theta*float64(t))
	}
	retention, in := zeros(v.Shape()...), inputs{Rule: rules.GLA, Q: zeros(q.Shape()...), K: zeros(k.Shape()...), V: v, Gamma: decay.RetNet(heads)}
	for e := range tokens * heads {
		n, h := e/heads, e%heads
		for m := 0; m <= n; m++ {
			score := real(rotated(q, n, h)*cmplx.Conj(rotated(k, m, h))) / math.Sqrt2 * math.Pow(1-math.Exp2(float64(-5-h)), float64(n-m))
			for j := range dv {
				add(retention, float32(score)*v.At(0, m, h, j), 0, n, h, j)
			}
		}
		for dst, src := range map[*floats]*floats{in.Q: q, in.K: k} {
			z := complex64(rotated(src, n, h))
			copy(dst.Data()[2*e:], []float32{real(z), imag(z)})
		}
	}
	requireClose(t, verify.O, retention, forward(t, in, rule.Options{}).O)
}
