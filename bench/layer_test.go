package bench

import (
	"math/rand/v2"
	"runtime"
	"slices"
	"testing"

	"github.com/linattn/linattn/decay"
	"github.com/linattn/linattn/gla"
	"github.com/linattn/linattn/internal/check/random"
	"github.com/linattn/linattn/internal/check/rules"
	"github.com/linattn/linattn/internal/check/synth"
	"github.com/linattn/linattn/internal/simd"
	"github.com/linattn/linattn/internal/work"
	"github.com/linattn/linattn/layer"
	"github.com/linattn/linattn/nn"
	"github.com/linattn/linattn/tensor"
)

// A qwen is one Qwen3.5 layer with hidden size 1024, 16 heads of 128×128 and bfloat16 weights.
type qwen struct {
	b           *testing.B
	layer       *layer.Layer
	weightBytes int
}

const (
	inner       = synth.QwenHeads * synth.QwenWidth // the channels in each of q, k, v and z
	stateFloats = inner * synth.QwenWidth
)

func newQwen(b *testing.B) qwen {
	dir := b.TempDir()
	size, err := synth.WriteQwenLayer(dir)
	must(b, err)
	l, err := layer.Load(dir, 0)
	must(b, err)
	return qwen{b: b, layer: l, weightBytes: size}
}

func normal(shape ...int) *tensor.Tensor[float32] {
	return random.Fill(rand.New(rand.NewPCG(1, 1)), random.Normal, shape...)
}

// serving returns calls on all cores for some requests of so many tokens each. It credits
// the projections and the operator.
func (q qwen) serving(requests, length int) workload {
	var slots []int
	offsets := []int{0}
	for n := range requests {
		slots = append(slots, n)
		offsets = append(offsets, (n+1)*length)
	}
	tokens := requests * length
	x := normal(tokens, q.layer.Hidden())
	y := normal(tokens, q.layer.Hidden())
	states := q.layer.NewStates(requests)

	// The projections are to q, k, v, z, β and the gate, and back from the output.
	const weights = synth.QwenHidden * (5*inner + 2*synth.QwenHeads)
	multiplyAdds := weights + rules.Of(rules.Delta).Products.Forward*stateFloats
	return workload{
		run:     func() { must(q.b, q.layer.Serve(y, x, offsets, states, inPlace(slots), gla.Options{})) },
		tokens:  float64(tokens),
		flops:   2 * float64(multiplyAdds) * float64(tokens),
		workers: runtime.GOMAXPROCS(0),
	}
}

// beside gives another function the same credit as w, so that their ratio is that of their times.
func (w workload) beside(run func()) workload {
	w.run = run
	return w
}

// BenchmarkLayerPrefill times a prompt of 1,024 tokens.
func BenchmarkLayerPrefill(b *testing.B) { measure(b, newQwen(b).serving(1, 1024)) }

// BenchmarkLayerStep divides the time of one step by the time that all cores take to read as much
// memory as the weights and the state have.
func BenchmarkLayerStep(b *testing.B) {
	const cols, rowsPerTask, bytesPerFloat = 1024, 64, 4
	q := newQwen(b)
	step := q.serving(1, 1)

	tasks := (q.weightBytes/bytesPerFloat + stateFloats) / (rowsPerTask * cols)
	rows := tasks * rowsPerTask
	memory := simd.MatOf(slices.Repeat([]float32{-1}, rows*cols), rows, cols, cols)
	read := work.Func(func(_, task int) {
		block := simd.AsView(memory.RowRange(task*rowsPerTask, rowsPerTask))
		block.NonPositive(simd.Fastest()) // which looks at every element, and writes none
	})
	var runner work.Runner
	compare(b, step, step.beside(func() { runner.Run(read, tasks, step.workers) }))
}

// BenchmarkLayerBatch divides the time for each token in a step of 16 requests by that in a step of one.
func BenchmarkLayerBatch(b *testing.B) {
	q := newQwen(b)
	compare(b, q.serving(16, 1), q.serving(1, 1))
}

// BenchmarkLayerRest divides the time of a prefill's convolution, norm and activations by its whole time.
func BenchmarkLayerRest(b *testing.B) {
	const tokens, taps, allWorkers = 1024, 4, 0
	conv, err := nn.NewConv(normal(3*inner, taps), nil, true)
	must(b, err)
	norm, err := nn.NewRMSNorm(normal(synth.QwenWidth), inner, synth.QwenHeads, 1e-6, nn.SiLUAfter)
	must(b, err)
	gate, err := decay.NewSoftplus(normal(synth.QwenHeads), normal(synth.QwenHeads))
	must(b, err)

	projected := normal(tokens, 4*inner+synth.QwenHeads)
	qkv := projected.Slice(1, 0, 3*inner)
	z := projected.Slice(1, 3*inner, 4*inner)
	logits := projected.Slice(1, 4*inner, projected.Dim(1))
	convolved := normal(qkv.Shape()...)
	gates := normal(logits.Shape()...)
	o := normal(tokens, inner)
	history := conv.NewHistory(1)

	prefill := newQwen(b).serving(1, tokens)
	rest := prefill.beside(func() {
		must(b, conv.Serve(convolved, qkv, nil, history, inPlace([]int{0}), allWorkers))
		must(b, norm.Forward(o, o, z, allWorkers))
		must(b, nn.Sigmoid(gates, logits, allWorkers))
		must(b, gate.Apply(gates, logits, allWorkers))
	})
	compare(b, rest, prefill)
}
