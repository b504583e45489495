package bench

import (
	"errors"
	"math/rand/v2"
	"runtime"
	"slices"
	"testing"

	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/blas32"

	"github.com/linattn/linattn/decay"
	"github.com/linattn/linattn/gla"
	"github.com/linattn/linattn/internal/check/random"
	"github.com/linattn/linattn/internal/check/synth"
	"github.com/linattn/linattn/internal/simd"
	"github.com/linattn/linattn/internal/work"
	"github.com/linattn/linattn/layer"
	"github.com/linattn/linattn/nn"
	"github.com/linattn/linattn/tensor"
)

// A qwen is one Qwen3.5 layer with hidden size 1024, 16 heads of 128×128 and bfloat16 weights.
type qwen struct {
	*testing.B
	*layer.Layer
	weightBytes int
}

const (
	inner       = synth.QwenHeads * synth.QwenWidth
	stateFloats = inner * synth.QwenWidth
)

func newQwen(b *testing.B) qwen {
	dir := b.TempDir()
	size, err := synth.WriteQwenLayer(dir)
	must(b, err)
	l, err := layer.Load(dir, 0)
	must(b, err)
	return qwen{b, l, size}
}

func normal(shape ...int) *tensor.Tensor[float32] {
	return random.Fill(rand.New(rand.NewPCG(1, 1)), (*rand.Rand).NormFloat64, shape...)
}

// serving returns calls on all cores for some requests of so many tokens each. It credits
// the projections and the operator.
func (q qwen) serving(requests, length int) workload {
	tokens, slots, offsets := requests*length, make([]int, requests), make([]int, requests+1)
	for n := range slots {
		slots[n], offsets[n+1] = n, (n+1)*length
	}
	x, y, states := normal(tokens, q.Hidden()), normal(tokens, q.Hidden()), q.NewStates(requests)
	const perToken = 2*synth.QwenHidden*(5*inner+2*synth.QwenHeads) + 6*stateFloats
	return workload{
		run:     func() { must(q.B, q.Serve(y, x, offsets, states, inPlace(slots), gla.Options{})) },
		tokens:  float64(tokens),
		flops:   perToken * float64(tokens),
		workers: runtime.GOMAXPROCS(0),
	}
}

// beside credits run as w is, so that a ratio of the two is one of times.
func (w workload) beside(run func()) workload {
	w.run = run
	return w
}

// BenchmarkLayerPrefill is 1,024 tokens.
func BenchmarkLayerPrefill(b *testing.B) { measure(b, newQwen(b).serving(1, 1024)) }

// BenchmarkLayerStep is one step, over reading as much memory as the weights and the state on all cores.
func BenchmarkLayerStep(b *testing.B) {
	const cols, taskRows = 1024, 64
	q := newQwen(b)
	step, rows := q.serving(1, 1), (q.weightBytes/4+stateFloats)/cols/taskRows*taskRows
	memory := simd.MatOf(slices.Repeat([]float32{-1}, rows*cols), rows, cols, cols)
	var runner work.Runner
	compare(b, step, step.beside(func() {
		runner.Run(work.Func(func(_, task int) {
			block := simd.AsView(memory.RowRange(task*taskRows, taskRows))
			block.NonPositive(simd.Fastest())
		}), rows/taskRows, step.workers)
	}))
}

// BenchmarkLayerBatch is the time for a token in a step of 16 requests, over that in a step of one.
func BenchmarkLayerBatch(b *testing.B) {
	q := newQwen(b)
	compare(b, q.serving(16, 1), q.serving(1, 1))
}

// BenchmarkLayerRest is the convolution, the norm and the activations of a prefill, over all of it.
func BenchmarkLayerRest(b *testing.B) {
	const tokens = 1024
	conv, err := nn.NewConv(normal(3*inner, 4), nil, true)
	must(b, err)
	norm, err := nn.NewRMSNorm(normal(synth.QwenWidth), inner, synth.QwenHeads, 1e-6, nn.SiLUAfter)
	must(b, err)
	gate, err := decay.NewSoftplus(normal(synth.QwenHeads), normal(synth.QwenHeads))
	must(b, err)
	projected, o, history := normal(tokens, 4*inner+synth.QwenHeads), normal(tokens, inner), conv.NewHistory(1)
	qkv, z, logits := projected.Slice(1, 0, 3*inner), projected.Slice(1, 3*inner, 4*inner), projected.Slice(1, 4*inner, projected.Dim(1))
	convolved, gates, prefill := normal(qkv.Shape()...), normal(logits.Shape()...), newQwen(b).serving(1, tokens)
	compare(b, prefill.beside(func() {
		must(b, errors.Join(conv.Serve(convolved, qkv, nil, history, inPlace([]int{0}), 0), norm.Forward(o, o, z, 0),
			nn.Sigmoid(gates, logits, 0), gate.Apply(gates, logits, 0)))
	}), prefill)
}

// BenchmarkMatMulRow is tensor.MatMul of one row over gonum's Gemv, with weights either way round.
func BenchmarkMatMulRow(b *testing.B) {
	const n = 2048
	x, w, y := normal(1, n), normal(n, n), make([]float32, n)
	for name, c := range map[string]struct {
		weights *tensor.Tensor[float32]
		blas.Transpose
	}{"in,out": {w, blas.Trans}, "out,in": {w.Permute(1, 0), blas.NoTrans}} {
		b.Run("weights="+name, func(b *testing.B) {
			compare(b, calls(oneWorker, func() {
				_, err := tensor.MatMul(x, c.weights)
				must(b, err)
			}), calls(oneWorker, func() {
				blas32.Gemv(c.Transpose, 1, blas32.General{Rows: n, Cols: n, Stride: n, Data: w.Data()},
					blas32.Vector{N: n, Inc: 1, Data: x.Data()}, 0, blas32.Vector{N: n, Inc: 1, Data: y})
			}))
		})
	}
}
