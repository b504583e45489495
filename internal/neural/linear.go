package neural

import (
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/linattn/linattn/internal/operand"
	"github.com/linattn/linattn/internal/simd"
	"github.com/linattn/linattn/internal/work"
)

// A Precision says how a [Linear] multiplies. Package nn documents the values, and has the same ones.
type Precision int

// The precisions.
const (
	Float32 Precision = iota
	BFloat16
	Int8
)

// Check returns an error unless p is one of the precisions.
func (p Precision) Check() error {
	switch p {
	case Float32, BFloat16, Int8:
		return nil
	}
	return fmt.Errorf("%w: the precision is %d, want Float32, BFloat16 or Int8", operand.ErrOption, p)
}

// A Linear computes x·Wᵀ + bias, and sums in float32.
type Linear struct {
	set       simd.Set
	precision Precision
	weights   *simd.Weights // Wᵀ, which is [in,out].
	bias      []float32     // It may be nil.
	notFinite atomic.Bool   // Whether Int8 has met a weight that it cannot hold.
}

// NewLinear returns a product in float32 that keeps a weight of shape [out,in] in some format.
// [Linear.SetRows] must then fill the weight. There is no bias.
func NewLinear(set simd.Set, format simd.Format, out, in int) *Linear {
	return NewLinearAs(set, Float32, format, out, in)
}

// NewLinearAs is [NewLinear] for any precision. The format matters only if that is Float32, as
// BFloat16 is on a CPU with no faster instruction for it.
func NewLinearAs(set simd.Set, p Precision, format simd.Format, out, in int) *Linear {
	features := set.Features()
	l := &Linear{set: set, precision: p}
	switch {
	case p == Int8:
		l.weights = simd.NewInt8Weights(features, in, out)
	case p == BFloat16 && set.FastBFloat16():
		l.weights = simd.NewBFloat16Weights(features, in, out)
	default:
		l.weights = simd.NewWeights(format, in, out)
	}
	return l
}

// SetRows packs some rows of the weight, from row first on. They may have any format. Calls for
// different rows may run at once, and are fastest on multiples of [simd.PanelCols] rows.
func (l *Linear) SetRows(first int, rows simd.View) {
	packed := l.weights.SetColumns(l.set, first, rows.Transposed())
	if !packed {
		l.notFinite.Store(true)
	}
}

// SetWeight packs a whole weight of shape [out,in] on the workers, as [Linear.SetRows] does.
func (l *Linear) SetWeight(weight simd.View, workers int) {
	tasks := work.CeilDiv(weight.Rows, simd.PanelCols)
	workers = packingWorkers(workers, weight.Rows, weight.Cols)
	weightUpdates.Run((*weightUpdate).do, weightUpdate{Linear: l, weight: weight}, tasks, workers)
}

type weightUpdate struct {
	*Linear
	weight simd.View
}

var weightUpdates work.Pool[weightUpdate, struct{}]

func (u *weightUpdate) do(_ *struct{}, task int) {
	first := task * simd.PanelCols
	u.SetRows(first, u.weight.RowRange(first, min(simd.PanelCols, u.weight.Rows-first)))
}

func packingWorkers(asked, rows, cols int) int {
	const floatsPerWorker = 1 << 15
	return work.Workers(asked, float64(rows)*float64(cols)/floatsPerWorker)
}

// Err returns an error if the precision could not hold a weight that was set.
func (l *Linear) Err() error {
	if l.notFinite.Load() {
		return fmt.Errorf("%w: Int8 needs finite weights, and one is NaN or infinite", operand.ErrOption)
	}
	return nil
}

// Row sets dst to a row of the weight, as the precision has rounded it.
func (l *Linear) Row(dst []float32, row int) { l.weights.Column(l.set, dst, row) }

// SetBias copies a bias, which has an element for each output or is nil.
func (l *Linear) SetBias(bias []float32) { l.bias = slices.Clone(bias) }

// In returns the width of an input.
func (l *Linear) In() int { return l.weights.Rows }

// Out returns the width of an output.
func (l *Linear) Out() int { return l.weights.Cols }

// Forward sets dst, of shape [T,out], from x, of shape [T,in]. They must not overlap.
func (l *Linear) Forward(dst, x simd.View, workers int) {
	p := product{set: l.set, dst: dst, left: x, right: l.weights}
	if l.bias != nil {
		p.addend = simd.AsView(simd.RowOf(l.bias).Repeat(x.Rows))
	}
	p.run(workers)
}
