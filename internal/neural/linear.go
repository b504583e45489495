package neural

import (
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/linattn/linattn/internal/operand"
	"github.com/linattn/linattn/internal/simd"
	"github.com/linattn/linattn/internal/work"
)

// A Precision says how a [Linear] multiplies. Package nn exports it, and documents the values.
type Precision int

// The precisions.
const (
	Float32 Precision = iota
	BFloat16
	Int8
)

var precisionNames = []string{Float32: "float32", BFloat16: "bfloat16", Int8: "int8"}

func (p Precision) isKnown() bool { return 0 <= p && int(p) < len(precisionNames) }

// String returns "float32", "bfloat16" or "int8".
func (p Precision) String() string {
	if !p.isKnown() {
		return fmt.Sprintf("Precision(%d)", int(p))
	}
	return precisionNames[p]
}

// CheckPrecision returns an error unless p is one of the precisions.
func CheckPrecision(p Precision) error {
	if !p.isKnown() {
		return fmt.Errorf("%w: the precision is %d, want Float32, BFloat16 or Int8", operand.ErrOption, p)
	}
	return nil
}

// A Linear computes x·Wᵀ + bias, and sums in float32.
type Linear struct {
	set       simd.Set
	precision Precision
	weights   *simd.Weights // Wᵀ, which is [in,out].
	bias      []float32     // It may be nil.
	notFinite atomic.Bool   // Whether Int8 has met a weight that it cannot hold.
}

// NewLinear returns a product with no bias, whose weight of shape [out,in] is filled by [Linear.SetRows].
// The weight is kept in the format only if the precision is Float32, as BFloat16 is on a CPU with no
// faster instruction for it.
func NewLinear(set simd.Set, p Precision, format simd.Format, out, in int) *Linear {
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
func (l *Linear) SetRows(first int, rows simd.View, workers int) {
	update := weightUpdate{Linear: l, first: first, rows: rows}
	tasks := work.CeilDiv(rows.Rows, simd.PanelCols)
	weightUpdates.Run((*weightUpdate).do, update, tasks, packingWorkers(workers, rows.Rows, rows.Cols))
}

type weightUpdate struct {
	*Linear
	first int
	rows  simd.View
}

var weightUpdates work.Pool[weightUpdate, struct{}]

func (u *weightUpdate) do(_ *struct{}, task int) {
	row := task * simd.PanelCols
	rows := u.rows.RowRange(row, min(simd.PanelCols, u.rows.Rows-row))
	packed := u.weights.SetColumns(u.set, u.first+row, rows.Transposed())
	if !packed {
		u.notFinite.Store(true)
	}
}

// Precision returns the precision that the Linear was asked for.
func (l *Linear) Precision() Precision { return l.precision }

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
