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
	Int4
)

var precisionNames = []string{Float32: "float32", BFloat16: "bfloat16", Int8: "int8", Int4: "int4"}

func (p Precision) isKnown() bool { return 0 <= p && int(p) < len(precisionNames) }

// String returns "float32", "bfloat16", "int8" or "int4".
func (p Precision) String() string {
	if !p.isKnown() {
		return fmt.Sprintf("Precision(%d)", int(p))
	}
	return precisionNames[p]
}

// CheckPrecision returns an error unless p is one of the precisions.
func CheckPrecision(p Precision) error {
	if !p.isKnown() {
		return fmt.Errorf("%w: the precision is %d, want Float32, BFloat16, Int8 or Int4", operand.ErrOption, p)
	}
	return nil
}

// A Linear computes x·Wᵀ + bias, and sums in float32.
type Linear struct {
	set       simd.Set
	precision Precision
	weights   *simd.Weights // Wᵀ, which is [in,out].
	bias      []float32     // It may be nil.
	notFinite atomic.Bool   // Whether rounding has met a weight that it cannot hold.
}

// A Packing says how a [Linear] keeps its weight.
type Packing struct {
	Precision Precision

	// The weight comes in a Coding, unless that has no bits, and then keeps its values. Otherwise it comes
	// in floating point, and is kept in the Format unless the precision rounds it.
	Coding simd.Coding
	Format simd.Format

	// These matter only to a weight that is rounded to integers. A sensitive one gets 6 bits with Int4.
	// The balance is from [Balance], or nil.
	IsSensitive bool
	Balance     []float32
}

// Rounds reports whether the weight is rounded to integers.
func (p Packing) Rounds() bool { return p.Precision >= Int8 && p.Coding.Bits == 0 }

func (p Packing) roundedBits() int {
	switch {
	case p.Precision == Int8:
		return 8
	case p.IsSensitive:
		return 6
	}
	return 4
}

// NewLinear returns a product with no bias, whose weight of shape [out,in] is then filled by [Linear.SetRows],
// or by [Linear.SetCodes] if it is coded.
func NewLinear(set simd.Set, p Packing, out, in int) *Linear {
	features := set.Features()
	l := &Linear{set: set, precision: p.Precision}
	switch {
	case p.Rounds():
		l.weights = simd.NewRoundedWeights(set, features, p.roundedBits(), in, out, p.Balance)
	case p.Precision >= Int8:
		l.weights = simd.NewIntegerWeights(set, features, p.Coding, in, out)
	case p.Coding.Bits > 0:
		l.weights = simd.NewCodedWeights(set, p.Coding, in, out)
	case p.Precision == BFloat16 && set.FastBFloat16():
		l.weights = simd.NewBFloat16Weights(features, in, out)
	default:
		l.weights = simd.NewWeights(p.Format, in, out)
	}
	return l
}

// SetCodes is [Linear.SetRows] for a coded weight.
func (l *Linear) SetCodes(first int, rows simd.Codes) { l.weights.SetCodes(first, &rows) }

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

func packingWorkers(asked, rows, cols int) int {
	const floatsPerWorker = 1 << 15
	return work.Workers(asked, float64(rows)*float64(cols)/floatsPerWorker)
}

// Err returns an error if the precision could not hold a weight that was set.
func (l *Linear) Err() error {
	if l.notFinite.Load() {
		return fmt.Errorf("%w: %v needs finite weights, and one is NaN or infinite", operand.ErrOption, l.precision)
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
