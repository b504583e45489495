package block

import (
	"math"
	"slices"

	"github.com/linattn/linattn/internal/simd"
)

// A Multiplier scales each column by a constant from the config. It is a step of its own, and
// not folded into a weight, since that would round weights of 16 bits a second time.
// A nil Multiplier changes nothing, and costs nothing.
type Multiplier struct{ scaleColumns }

// A Span is some neighbouring columns that have one factor. A factor of 0 stands for 1, so
// that settings can leave it out.
type Span struct {
	Cols   int
	Factor float64
}

// Multiplier returns the multiplier of some spans, from left to right.
func (l Loader) Multiplier(spans ...Span) *Multiplier {
	if l.err != nil {
		return nil
	}
	var factors []float32
	largest := 1.0
	for _, span := range spans {
		if span.Factor == 0 {
			span.Factor = 1
		}
		factors = append(factors, slices.Repeat([]float32{float32(span.Factor)}, span.Cols)...)
		largest = max(largest, math.Abs(span.Factor))
	}
	l.multiplied *= largest
	if slices.Min(factors) == 1 && slices.Max(factors) == 1 {
		return nil
	}
	return &Multiplier{scaleColumns{kernels: l.kernels, factors: factors}}
}

// Scale returns x times a multiplier. The result is x itself if the multiplier is nil.
func (p *Pass) Scale(m *Multiplier, x Value) Value {
	if m == nil {
		return x
	}
	return p.byRows(m, p.newFor(x, x.Mat.Cols), x, Value{})
}

// scaleColumns multiplies each column by its factor.
type scaleColumns struct {
	kernels simd.Set
	factors []float32
}

func (k *scaleColumns) Rows(dst, x, _ simd.Mat, _ *simd.Buffer) {
	k.kernels.Product(dst, x, simd.RowOf(k.factors).Repeat(x.Rows))
}
