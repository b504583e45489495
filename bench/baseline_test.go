package bench

import (
	"fmt"
	"math"
	"testing"

	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/blas32"

	"github.com/linattn/linattn/gla"
	"github.com/linattn/linattn/internal/check/rules"
	"github.com/linattn/linattn/internal/check/synth"
	"github.com/linattn/linattn/internal/rule"
	"github.com/linattn/linattn/internal/simd"
	"github.com/linattn/linattn/ref"
	"github.com/linattn/linattn/tensor"
)

// A head has the matrices of one head of gla, each with a row for each token. g has one column.
type head struct {
	o, q, k, v, g blas32.General
	scale         float32
}

// A baseline is the forward pass of one head, as one might write it without this library.
type baseline struct {
	name string
	run  func(head)
}

var baselines = []baseline{{"token-loop", tokenLoop}, {"blas32", chunkedBLAS}}

func tokenLoop(h head) {
	state := dense(h.k.Cols, h.v.Cols)
	for t := range h.o.Rows {
		decay := exp32(row(h.g, t)[0])
		out := row(h.o, t)
		clear(out)
		for i, key := range row(h.k, t) {
			query := h.scale * row(h.q, t)[i]
			// With their lengths cut to that of out, the loop below has no bounds checks.
			s := row(state, i)[:len(out)]
			value := row(h.v, t)[:len(out)]
			for j := range out {
				s[j] = decay*s[j] + key*value[j]
				out[j] += query * s[j]
			}
		}
	}
}

// chunkedBLAS is the chunked form on gonum's matrix products. T must be a multiple of its chunk.
func chunkedBLAS(h head) {
	const chunk = 16
	state := dense(h.k.Cols, h.v.Cols)
	weights := dense(chunk, chunk)
	scratch := dense(chunk, h.k.Cols)

	// decayed returns m with each row i multiplied by exp(logDecay(i)).
	decayed := func(m blas32.General, logDecay func(i int) float32) blas32.General {
		for i := range chunk {
			copy(row(scratch, i), row(m, i))
			blas32.Scal(exp32(logDecay(i)), blas32.Vector{N: m.Cols, Inc: 1, Data: row(scratch, i)})
		}
		return scratch
	}

	for start := 0; start < h.o.Rows; start += chunk {
		o := rowsOf(h.o, start, chunk)
		q := rowsOf(h.q, start, chunk)
		k := rowsOf(h.k, start, chunk)
		v := rowsOf(h.v, start, chunk)
		var sinceStart [chunk]float32 // the running sum of the gates
		var total float32
		for i := range chunk {
			total += row(h.g, start+i)[0]
			sinceStart[i] = total
		}

		// The weight of token j for token i is q·k times the decay between them, or 0 if j is later.
		blas32.Gemm(blas.NoTrans, blas.Trans, h.scale, q, k, 0, weights)
		for i := range chunk {
			clear(row(weights, i)[i+1:])
			for j := range i {
				row(weights, i)[j] *= exp32(sinceStart[i] - sinceStart[j])
			}
		}

		queries := decayed(q, func(i int) float32 { return sinceStart[i] })
		blas32.Gemm(blas.NoTrans, blas.NoTrans, h.scale, queries, state, 0, o)
		blas32.Gemm(blas.NoTrans, blas.NoTrans, 1, weights, v, 1, o)

		keys := decayed(k, func(i int) float32 { return total - sinceStart[i] })
		blas32.Gemm(blas.Trans, blas.NoTrans, 1, keys, v, exp32(total), state)
	}
}

// forward runs the baseline on each head of one sequence.
func (base baseline) forward(o *tensor.Tensor[float32], in rule.Args[float32, float32]) {
	scale := float32(1 / math.Sqrt(float64(in.K.Dim(3))))
	for index := range o.Dim(2) {
		matrix := func(x *tensor.Tensor[float32]) blas32.General {
			data := x.Slice(2, index, index+1).Raw()
			return blas32.General{Rows: x.Dim(1), Cols: x.Stride(2), Stride: x.Stride(1), Data: data}
		}
		base.run(head{
			o:     matrix(o),
			q:     matrix(in.Q),
			k:     matrix(in.K),
			v:     matrix(in.V),
			g:     matrix(in.G),
			scale: scale,
		})
	}
}

func dense(rows, cols int) blas32.General {
	return blas32.General{Rows: rows, Cols: cols, Stride: cols, Data: make([]float32, rows*cols)}
}

// general returns a contiguous matrix as gonum takes it.
func general(x *tensor.Tensor[float32]) blas32.General {
	return blas32.General{Rows: x.Dim(0), Cols: x.Dim(1), Stride: x.Dim(1), Data: x.Data()}
}

func row(m blas32.General, i int) []float32 { return m.Data[i*m.Stride:][:m.Cols] }

func rowsOf(m blas32.General, first, rows int) blas32.General {
	m.Rows = rows
	m.Data = m.Data[first*m.Stride:]
	return m
}

func exp32(x float32) float32 { return float32(math.Exp(float64(x))) }

func TestBaselinesComputeTheOperator(t *testing.T) {
	in, _ := synth.Spec{Rule: rules.GLA, T: 48, H: 2, K: 5, V: 7, Gate: synth.Token}.Make()
	want, err := ref.Forward(ref.Widen(gla.Inputs[float32]{Q: in.Q, K: in.K, V: in.V, G: in.G}))
	require.NoError(t, err)
	for _, base := range baselines {
		o := normal(in.V.Shape()...) // which it must overwrite
		base.forward(o, in)
		diff, err := ref.Compare(o, want.O, 2)
		require.NoError(t, err)
		require.LessOrEqual(t, diff.Max(), 1e-5, base.name)
	}
}

// BenchmarkBaseline divides a baseline's time by that of each instruction set, on one core.
func BenchmarkBaseline(b *testing.B) {
	spec := synth.Standard(rules.GLA, synth.Token)
	spec.T = 512
	for _, base := range baselines {
		for _, set := range simd.Available() {
			b.Run(fmt.Sprintf("baseline=%s/set=%s", base.name, set), func(b *testing.B) {
				in, spare := spec.Make()
				theirs := credit(spec, forward, 1, func() { base.forward(spare.O, in) })
				ours := prepare[float32](b, spec, forward, rule.Options{Workers: 1, Kernels: set})
				compare(b, theirs, ours)
			})
		}
	}
}

// BenchmarkMatMul times tensor.MatMul and gonum's Gemm on square matrices, on one core.
func BenchmarkMatMul(b *testing.B) {
	for _, n := range []int{128, 512} {
		x := normal(n, n)
		flops := 2 * math.Pow(float64(n), 3)
		b.Run(fmt.Sprintf("n=%d/by=tensor", n), func(b *testing.B) {
			multiply := func() {
				_, err := tensor.MatMul(x, x)
				must(b, err)
			}
			measure(b, workload{run: multiply, flops: flops, workers: 1})
		})
		b.Run(fmt.Sprintf("n=%d/by=gonum", n), func(b *testing.B) {
			product := dense(n, n)
			multiply := func() { blas32.Gemm(blas.NoTrans, blas.NoTrans, 1, general(x), general(x), 0, product) }
			measure(b, workload{run: multiply, flops: flops, workers: 1})
		})
	}
}

// BenchmarkMatMulRow divides the time of tensor.MatMul on one row by that of gonum's Gemv, with the
// weights stored either way round.
func BenchmarkMatMulRow(b *testing.B) {
	const n = 2048
	x := normal(1, n)
	stored := normal(n, n)
	for _, order := range []struct {
		name      string
		weights   *tensor.Tensor[float32]
		transpose blas.Transpose
	}{
		{"in,out", stored, blas.Trans},
		{"out,in", stored.Permute(1, 0), blas.NoTrans},
	} {
		b.Run("weights="+order.name, func(b *testing.B) {
			ours := calls(oneWorker, func() {
				_, err := tensor.MatMul(x, order.weights)
				must(b, err)
			})
			input := blas32.Vector{N: n, Inc: 1, Data: x.Data()}
			output := blas32.Vector{N: n, Inc: 1, Data: make([]float32, n)}
			gonum := calls(oneWorker, func() {
				blas32.Gemv(order.transpose, 1, general(stored), input, 0, output)
			})
			compare(b, ours, gonum)
		})
	}
}
