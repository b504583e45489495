package nn

import (
	"cmp"
	"sync"

	"github.com/linattn/linattn/gla"
	"github.com/linattn/linattn/internal/operand"
	"github.com/linattn/linattn/internal/simd"
	"github.com/linattn/linattn/internal/work"
	"github.com/linattn/linattn/tensor"
)

// A Linear computes x·Wᵀ + bias. It keeps W in the type that it came in, packed for
// the kernels, and sums in float32.
type Linear struct {
	weights *simd.Weights // [in,out]
	bias    []float32     // padded to whole panels, or nil
}

// NewLinear packs a weight of shape [out,in]. The bias is [out], or nil.
func NewLinear[E gla.Element](weight *tensor.Tensor[E], bias *tensor.Tensor[float32]) (*Linear, error) {
	var w operand.Operand
	operand.Bind(&w, "weight", weight)
	if err := w.Require("[out in], each at least 1", max(w.Dim(0), 1), max(w.Dim(1), 1)); err != nil {
		return nil, named(err)
	}
	padded, err := copyBias(bias, w.Dim(0), simd.PanelFloats(1, w.Dim(0)))
	if err != nil {
		return nil, err
	}
	return &Linear{simd.PackWeights(w.Last(0).Transposed()), padded}, nil
}

// copyBias returns the elements of a bias, padded with zeros to a length, or nil for none.
func copyBias(bias *tensor.Tensor[float32], channels, length int) ([]float32, error) {
	if bias == nil {
		return nil, nil
	}
	var b operand.Operand
	operand.Bind(&b, "bias", bias)
	if err := b.Require("an element for each output", channels); err != nil {
		return nil, named(err)
	}
	padded := make([]float32, length)
	copy(padded, bias.Contiguous().Data())
	return padded, nil
}

// In returns the width of an input.
func (l *Linear) In() int { return l.weights.Rows }

// Out returns the width of an output.
func (l *Linear) Out() int { return l.weights.Cols }

// Forward sets dst, of shape [T,out], from x, of shape [T,in].
func (l *Linear) Forward(dst, x *tensor.Tensor[float32], workers int) error {
	j := linearJobs.Get().(*linearJob)
	defer func() {
		j.Linear, j.dst, j.x = nil, operand.Operand{}, operand.Operand{}
		linearJobs.Put(j)
	}()
	operand.Bind(&j.dst, "dst", dst)
	operand.Bind(&j.x, "x", x)
	rows := j.x.Dim(0)
	err := cmp.Or(j.x.Require("[T in]", operand.Any, l.In()), j.dst.Require("[T out]", rows, l.Out()), operand.CheckWorkers(workers))
	if err == nil {
		err = j.dst.Apart(&j.x)
	}
	if err != nil || rows == 0 {
		return named(err)
	}

	// Reading a weight from memory costs about as much as using it for eight rows.
	const productsPerWorker = 1 << 22
	workers = work.Workers(workers, float64(rows+8)*float64(l.In())*float64(l.Out())/productsPerWorker)
	j.Linear, j.scratch = l, work.Grown(j.scratch, workers)
	j.rows = ceilDiv(ceilDiv(rows, ceilDiv(rows, taskRows)), 8) * 8
	rowBlocks, panels := ceilDiv(rows, j.rows), ceilDiv(l.Out(), simd.PanelCols)
	j.cols = simd.PanelCols * min(ceilDiv(panels*rowBlocks, 8*workers), taskPanels)
	j.runner.Run(j, rowBlocks*ceilDiv(l.Out(), j.cols), workers)
	return nil
}

// A task's part of dst, and as much of x as it loads at once, stay in the L2 cache together.
const taskRows, taskPanels, inputFloats = 192, 16, 48 << 10

type linearJob struct {
	*Linear
	dst, x     operand.Operand
	rows, cols int // of a task
	runner     work.Runner
	scratch    []linearScratch
}

type linearScratch struct {
	mul           simd.Multiplier
	sums, x, wide simd.Buffer
}

var linearJobs = sync.Pool{New: func() any { return new(linearJob) }}

func (j *linearJob) Do(worker, task int) {
	s, x, across := &j.scratch[worker], j.x.Last(0), ceilDiv(j.Out(), j.cols)
	row, col := task/across*j.rows, task%across*j.cols
	rows, cols := min(j.rows, x.Rows-row), min(j.cols, j.Out()-col)
	s.mul.Kernels = simd.Fastest()
	sums := s.sums.Mat(rows, simd.PanelFloats(1, cols))
	if j.bias == nil {
		simd.Fastest().Fill(sums, 0)
	} else {
		simd.Fastest().Copy(sums, simd.RowOf(j.bias[col:]).Repeat(rows))
	}

	depth := max(inputFloats/rows/simd.WeightRows, 1) * simd.WeightRows
	for k := 0; k < j.In(); k += depth {
		part := x.Columns(k, min(depth, j.In()-k))
		left := s.x.Mat(rows, part.Cols)
		part.Load(simd.Fastest(), left, row)
		for panel := 0; panel < cols; panel += simd.PanelCols {
			s.mul.AddMulWeights(sums.Columns(panel, simd.PanelCols), left, j.weights, k, col+panel, &s.wide)
		}
	}
	dst := j.dst.Last(0).Columns(col, cols)
	dst.Store(simd.Fastest(), row, sums.Columns(0, cols))
}

func ceilDiv(a, b int) int { return (a + b - 1) / b }
