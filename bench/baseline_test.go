package bench

import (
	"fmt"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/blas32"

	"github.com/linattn/linattn/gla"
	"github.com/linattn/linattn/internal/check/random"
	"github.com/linattn/linattn/internal/check/rules"
	"github.com/linattn/linattn/internal/check/synth"
	"github.com/linattn/linattn/internal/rule"
	"github.com/linattn/linattn/internal/simd"
	"github.com/linattn/linattn/ref"
	"github.com/linattn/linattn/tensor"
)

// A baseline is the forward pass of one head with a gate for each token, as one
// might write it without this library.
type baseline func(o, q, k, v, g blas32.General, scale float32)

var baselines = []struct {
	name string
	baseline
}{{"token-loop", tokenLoop}, {"blas32", chunkedBLAS}}

func tokenLoop(o, q, k, v, g blas32.General, scale float32) {
	state := dense(k.Cols, v.Cols)
	for t := range o.Rows {
		decay, out, value := exp32(row(g, t)[0]), row(o, t), row(v, t)
		clear(out)
		for i, key := range row(k, t) {
			query, s, value := scale*row(q, t)[i], row(state, i)[:len(out)], value[:len(out)]
			for j := range out {
				s[j] = decay*s[j] + key*value[j]
				out[j] += query * s[j]
			}
		}
	}
}

func chunkedBLAS(o, q, k, v, g blas32.General, scale float32) {
	const chunk = 16 // T must be a multiple
	state, weights, faded := dense(k.Cols, v.Cols), dense(chunk, chunk), dense(chunk, k.Cols)
	for t := 0; t < o.Rows; t += chunk {
		part := func(m blas32.General) blas32.General {
			m.Rows, m.Data = chunk, m.Data[t*m.Stride:]
			return m
		}
		o, q, k, v := part(o), part(q), part(k), part(v)
		var elapsed [chunk]float32
		for i := range chunk {
			elapsed[i] = elapsed[max(i-1, 0)] + row(g, t+i)[0]
		}
		fade := func(m blas32.General, exponent func(i int) float32) blas32.General {
			for i := range chunk {
				copy(row(faded, i), row(m, i))
				blas32.Scal(exp32(exponent(i)), blas32.Vector{N: m.Cols, Inc: 1, Data: row(faded, i)})
			}
			return faded
		}

		blas32.Gemm(blas.NoTrans, blas.Trans, scale, q, k, 0, weights)
		for i := range chunk {
			clear(row(weights, i)[i+1:])
			for j := range i {
				row(weights, i)[j] *= exp32(elapsed[i] - elapsed[j])
			}
		}
		blas32.Gemm(blas.NoTrans, blas.NoTrans, scale, fade(q, func(i int) float32 { return elapsed[i] }), state, 0, o)
		blas32.Gemm(blas.NoTrans, blas.NoTrans, 1, weights, v, 1, o)
		whole := elapsed[chunk-1]
		blas32.Gemm(blas.Trans, blas.NoTrans, 1, fade(k, func(i int) float32 { return whole - elapsed[i] }), v, exp32(whole), state)
	}
}

func (f baseline) forward(o *tensor.Tensor[float32], in rule.Args[float32, float32]) {
	for h := range o.Dim(2) {
		head := func(x *tensor.Tensor[float32]) blas32.General {
			return blas32.General{Rows: x.Dim(1), Cols: x.Stride(2), Stride: x.Stride(1), Data: x.Slice(2, h, h+1).Raw()}
		}
		f(head(o), head(in.Q), head(in.K), head(in.V), head(in.G), float32(1/math.Sqrt(float64(in.K.Dim(3)))))
	}
}

func dense(rows, cols int) blas32.General {
	return blas32.General{Rows: rows, Cols: cols, Stride: cols, Data: make([]float32, rows*cols)}
}

func row(m blas32.General, i int) []float32 { return m.Data[i*m.Stride:][:m.Cols] }

func exp32(x float32) float32 { return float32(math.Exp(float64(x))) }

func TestBaselinesComputeTheOperator(t *testing.T) {
	in, grad := synth.Spec{Rule: rules.GLA, T: 48, H: 2, K: 5, V: 7, Gate: synth.Token}.Make()
	want, err := ref.Forward(ref.Widen(gla.Inputs[float32]{Q: in.Q, K: in.K, V: in.V, G: in.G}))
	require.NoError(t, err)
	for _, c := range baselines {
		o := tensor.Convert[float32](grad.O)
		c.forward(o, in)
		diff, err := ref.Compare(o, want.O, 2)
		require.NoError(t, err)
		require.LessOrEqual(t, diff.Max(), 1e-5, c.name)
	}
}

// BenchmarkBaseline is a baseline's time over that of each instruction set, on one core.
func BenchmarkBaseline(b *testing.B) {
	s := synth.Standard(rules.GLA, synth.Token)
	s.T = 512
	for _, c := range baselines {
		for _, set := range simd.Available() {
			b.Run(fmt.Sprintf("baseline=%s/set=%s", c.name, set), func(b *testing.B) {
				in, grad := s.Make()
				compare(b, credit(s, forward, 1, func() { c.forward(grad.O, in) }), prepare[float32](b, s, forward, rule.Options{Workers: 1, Kernels: set}))
			})
		}
	}
}

// BenchmarkMatMul is the tensor core's product beside gonum's Sgemm, on one core.
func BenchmarkMatMul(b *testing.B) {
	for _, n := range []int{128, 512} {
		x := random.Fill(rand.New(rand.NewPCG(1, 1)), (*rand.Rand).NormFloat64, n, n)
		general, product := blas32.General{Rows: n, Cols: n, Stride: n, Data: x.Data()}, dense(n, n)
		time := func(name string, run func()) {
			b.Run(fmt.Sprintf("n=%d/by=%s", n, name), func(b *testing.B) {
				measure(b, workload{run: run, flops: 2 * math.Pow(float64(n), 3), workers: 1})
			})
		}
		time("tensor", func() {
			if _, err := tensor.MatMul(x, x); err != nil {
				panic(err)
			}
		})
		time("gonum", func() { blas32.Gemm(blas.NoTrans, blas.NoTrans, 1, general, general, 0, product) })
	}
}
