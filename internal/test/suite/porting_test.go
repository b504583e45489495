package suite

import (
	"math"
	"math/cmplx"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/linattn/linattn/decay"
	"github.com/linattn/linattn/gla"
	"github.com/linattn/linattn/internal/check/random"
	"github.com/linattn/linattn/internal/check/rules"
	"github.com/linattn/linattn/internal/check/synth"
	"github.com/linattn/linattn/internal/check/verify"
	"github.com/linattn/linattn/internal/rule"
)

// Each test here states another library's operator in that library's own terms, and holds the
// mapping in docs/porting.md to it.

// A porting makes seeded arguments for one such test, and compares its results.
type porting struct {
	t *testing.T
	r *rand.Rand
}

func newPorting(t *testing.T) porting { return porting{t: t, r: rand.New(rand.NewPCG(1, 2))} }

// signed draws from -1 to 1.
func (p porting) signed(shape ...int) *floats { return p.between(-1, 1, shape) }

// gates draws from -1 to 0.
func (p porting) gates(shape ...int) *floats { return p.between(-1, 0, shape) }

func (p porting) between(least, most float64, shape []int) *floats {
	return random.Fill(p.r, random.Uniform(least, most), shape...)
}

func (p porting) reshape(x *floats, shape ...int) *floats {
	view, err := x.Reshape(shape...)
	require.NoError(p.t, err)
	return view
}

func (p porting) requireClose(name string, want, got *floats) {
	p.t.Helper()
	call{t: p.t}.requireClose(name, want, got)
}

// succeeded returns the outputs of a call that must not have failed.
func (p porting) succeeded(out gla.Outputs[float32], err error) gla.Outputs[float32] {
	require.NoError(p.t, err)
	return out
}

func exp32(x float32) float32 { return float32(math.Exp(float64(x))) }

func add(x *floats, value float32, index ...int) { x.Set(x.At(index...)+value, index...) }

// mapped returns f of each element of x, and of its offset.
func mapped(x *floats, f func(offset int, value float32) float32) *floats {
	y := copyOf(x)
	for i, value := range y.Data() {
		y.Data()[i] = f(i, value)
	}
	return y
}

// An element is the index of one element in the states of a sequence.
type element struct{ head, row, col int }

func elements(heads, rows, cols int) []element {
	var all []element
	for head := range heads {
		for row := range rows {
			for col := range cols {
				all = append(all, element{head, row, col})
			}
		}
	}
	return all
}

func TestPortingFlashLinearAttention(t *testing.T) {
	const tokens, heads, dk, dv = 20, 2, 4, 3
	p := newPorting(t)
	cuSeqlens := []int{0, 7, tokens}
	q := p.signed(1, tokens, heads, dk)
	k := p.signed(1, tokens, heads, dk)
	v := p.signed(1, tokens, heads, dv)
	h0 := p.signed(2, heads, dk, dv)

	// test takes the gate as linattn's inputs, and as the number that decays each row at each token.
	test := func(in gla.Inputs[float32], gate func(t, h, i int) float32) {
		o := zeros(v.Shape()...)
		ht := copyOf(h0)
		for n, end := range cuSeqlens[1:] {
			for t := cuSeqlens[n]; t < end; t++ {
				for _, e := range elements(heads, dk, dv) {
					h, i, j := e.head, e.row, e.col
					s := ht.At(n, h, i, j)*exp32(gate(t, h, i)) + k.At(0, t, h, i)*v.At(0, t, h, j)
					ht.Set(s, n, h, i, j)
					add(o, q.At(0, t, h, i)*float32(math.Pow(dk, -0.5))*s, 0, t, h, j)
				}
			}
		}

		in.Q, in.K, in.V = q, k, v
		in.State = h0
		in.Offsets = cuSeqlens
		out := p.succeeded(gla.Forward(in, gla.Options{}))
		p.requireClose(verify.O, o, out.O)
		p.requireClose(verify.FinalState, ht, out.State)
	}

	gk := p.gates(1, tokens, heads, dk) // of chunk_gla
	test(gla.Inputs[float32]{G: gk}, func(t, h, i int) float32 { return gk.At(0, t, h, i) })
	g := p.gates(1, tokens, heads) // of chunk_simple_gla
	test(gla.Inputs[float32]{G: g}, func(t, h, _ int) float32 { return g.At(0, t, h) })
	gGamma := p.gates(heads) // of chunk_simple_gla too
	test(gla.Inputs[float32]{Gamma: gGamma}, func(_, h, _ int) float32 { return gGamma.At(h) })
}

func TestPortingONNX(t *testing.T) {
	const tokens, qHeads, kvHeads, dk, dv, scale = 20, 4, 2, 5, 3, 0.25
	const group = qHeads / kvHeads
	p := newPorting(t)
	query := p.signed(1, tokens, qHeads*dk)
	key := p.signed(1, tokens, kvHeads*dk)
	value := p.signed(1, tokens, kvHeads*dv)
	pastState := p.signed(1, kvHeads, dk, dv)

	for _, gatesPerHead := range []int{1, dk} {
		gates := p.gates(1, tokens, kvHeads*gatesPerHead)
		output := zeros(1, tokens, qHeads*dv)
		presentState := copyOf(pastState)
		for t := range tokens {
			for _, e := range elements(kvHeads, dk, dv) {
				h, i, j := e.head, e.row, e.col
				g := gates.At(0, t, h*gatesPerHead+i%gatesPerHead)
				s := exp32(g)*presentState.At(0, h, i, j) + key.At(0, t, h*dk+i)*value.At(0, t, h*dv+j)
				presentState.Set(s, 0, h, i, j)
				for qh := h * group; qh < (h+1)*group; qh++ {
					add(output, scale*query.At(0, t, qh*dk+i)*s, 0, t, qh*dv+j)
				}
			}
		}

		in := gla.Inputs[float32]{
			Q:     p.reshape(query, 1, tokens, qHeads, dk),
			K:     p.reshape(key, 1, tokens, kvHeads, dk),
			V:     p.reshape(value, 1, tokens, kvHeads, dv),
			G:     gates,
			State: pastState,
			Scale: scale,
		}
		if gatesPerHead == dk {
			in.G = p.reshape(gates, 1, tokens, kvHeads, dk)
		}
		out := p.succeeded(gla.Forward(in, gla.Options{}))
		p.requireClose(verify.O, p.reshape(output, 1, tokens, qHeads, dv), out.O)
		p.requireClose(verify.FinalState, presentState, out.State)
	}
}

func TestPortingMamba2(t *testing.T) {
	const tokens, heads, groups, headDim, stateDim = 20, 4, 2, 3, 5
	p := newPorting(t)
	x := p.signed(1, tokens, heads, headDim)
	dt := p.between(0, 1, []int{1, tokens, heads})
	A := p.between(-2, 0, []int{heads})
	B := p.signed(1, tokens, groups, stateDim)
	C := p.signed(1, tokens, groups, stateDim)
	ssmState := p.signed(1, heads, headDim, stateDim)

	y := zeros(x.Shape()...)
	final := copyOf(ssmState)
	for t := range tokens {
		for _, e := range elements(heads, headDim, stateDim) {
			h, d, n := e.head, e.row, e.col
			step := dt.At(0, t, h)
			group := h / (heads / groups)
			s := exp32(step*A.At(h))*final.At(0, h, d, n) + step*B.At(0, t, group, n)*x.At(0, t, h, d)
			final.Set(s, 0, h, d, n)
			add(y, C.At(0, t, group, n)*s, 0, t, h, d)
		}
	}

	in := gla.Inputs[float32]{
		Q:     C,
		K:     B,
		V:     mapped(x, func(i int, x float32) float32 { return dt.Data()[i/headDim] * x }),
		G:     mapped(dt, func(i int, step float32) float32 { return step * A.At(i%heads) }),
		State: ssmState.Permute(0, 1, 3, 2),
		Scale: 1,
	}
	out := gla.Outputs[float32]{O: zeros(x.Shape()...), State: in.State}
	require.NoError(t, gla.ForwardInto(out, in, gla.Options{}))
	p.requireClose(verify.O, y, out.O)
	p.requireClose(verify.FinalState, final, ssmState)
}

// RetNet's parallel form is (QKᵀ ⊙ D)V, with each pair of dimensions as a complex
// number that is rotated by its position.
func TestPortingRetNet(t *testing.T) {
	const tokens, heads, dk, dv, theta = 20, 3, 2, 4, 0.3
	p := newPorting(t)
	q := p.signed(1, tokens, heads, dk)
	k := p.signed(1, tokens, heads, dk)
	v := p.signed(1, tokens, heads, dv)
	rotated := func(x *floats, t, h int) complex128 {
		return complex128(complex(x.At(0, t, h, 0), x.At(0, t, h, 1))) * cmplx.Rect(1, theta*float64(t))
	}

	retention := zeros(v.Shape()...)
	for _, e := range elements(heads, tokens, dv) {
		h, n, j := e.head, e.row, e.col
		gamma := 1 - math.Exp2(float64(-5-h))
		for m := 0; m <= n; m++ {
			score := real(rotated(q, n, h)*cmplx.Conj(rotated(k, m, h))) / math.Sqrt(dk)
			weight := score * math.Pow(gamma, float64(n-m))
			add(retention, float32(weight)*v.At(0, m, h, j), 0, n, h, j)
		}
	}

	rotate := func(x *floats) *floats {
		y := zeros(x.Shape()...)
		for t := range tokens {
			for h := range heads {
				z := complex64(rotated(x, t, h))
				y.Set(real(z), 0, t, h, 0)
				y.Set(imag(z), 0, t, h, 1)
			}
		}
		return y
	}
	in := gla.Inputs[float32]{Q: rotate(q), K: rotate(k), V: v, Gamma: decay.RetNet(heads)}
	p.requireClose(verify.O, retention, p.succeeded(gla.Forward(in, gla.Options{})).O)
}

// RWKV-6 reads its state before the token's decay and write, and gives that write a bonus u:
//
//	oₜ = (Sₜ₋₁ + diag(u)·kₜvₜᵀ)ᵀrₜ        Sₜ = diag(exp(wₜ))·Sₜ₋₁ + kₜvₜᵀ
func TestPortingRWKV6(t *testing.T) {
	const tokens, heads, dk, dv = 20, 2, 4, 3
	p := newPorting(t)
	r := p.signed(1, tokens, heads, dk)
	k := p.signed(1, tokens, heads, dk)
	v := p.signed(1, tokens, heads, dv)
	w := p.gates(1, tokens, heads, dk)
	u := p.signed(heads, dk)
	h0 := p.signed(1, heads, dk, dv)

	want := zeros(v.Shape()...)
	ht := copyOf(h0)
	for t := range tokens {
		for _, e := range elements(heads, dk, dv) {
			h, i, j := e.head, e.row, e.col
			write := k.At(0, t, h, i) * v.At(0, t, h, j)
			add(want, r.At(0, t, h, i)*(ht.At(0, h, i, j)+u.At(h, i)*write), 0, t, h, j)
			ht.Set(exp32(w.At(0, t, h, i))*ht.At(0, h, i, j)+write, 0, h, i, j)
		}
	}

	// A lead token with k, v and w of 0 lets the first r read the initial state. Every other r
	// then comes with the token before its own, and the last token has a query of zeros.
	shifted := func(x *floats, start int) *floats {
		y := zeros(1, 1+tokens, heads, x.Dim(lastAxis))
		copy(y.Slice(tokenAxis, start, start+tokens).Data(), x.Data())
		return y
	}
	in := gla.Inputs[float32]{
		Q:     shifted(r, 0),
		K:     shifted(k, 1),
		V:     shifted(v, 1),
		G:     shifted(w, 1),
		State: h0,
		Scale: 1,
	}
	out := p.succeeded(gla.Forward(in, gla.Options{}))
	o := out.O.Slice(tokenAxis, 0, tokens)
	for t := range tokens {
		for _, e := range elements(heads, dk, dv) {
			h, i, j := e.head, e.row, e.col
			add(o, r.At(0, t, h, i)*u.At(h, i)*k.At(0, t, h, i)*v.At(0, t, h, j), 0, t, h, j)
		}
	}
	p.requireClose(verify.O, want, o)
	p.requireClose(verify.FinalState, ht, out.State)
}

// A token with a key and a gate of zeros leaves the state as it is. DPLR needs a b of zeros too.
func TestPaddingWithZeroKeysAndGates(t *testing.T) {
	const realTokens, paddedTokens = 21, 30
	for op, zeroed := range map[*rule.Rule][]rule.ID{
		rules.GLA:   {rule.K, rule.G},
		rules.Delta: {rule.K, rule.G},
		rules.DPLR:  {rule.K, rule.G, rule.Own + 1},
	} {
		spec := synth.Spec{Rule: op, T: paddedTokens, H: 2, K: 8, V: 8, Gate: synth.Key, State: true, Norm: true}
		c := draw(t, spec)
		padding := c.tokens(realTokens, paddedTokens)
		for _, id := range zeroed {
			fill(*field(&padding.in, id), 0)
		}
		c.requireClose(verify.FinalState, c.tokens(0, realTokens).forward().State, c.forward().State)
	}
}
