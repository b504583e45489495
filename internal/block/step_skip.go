package block

import (
	"slices"

	"github.com/linattn/linattn/internal/simd"
)

// A Skip carries a mixer's input past its operator, with a factor for each channel.
type Skip struct {
	kernels simd.Set
	factors []float32
	weight  *Weight // only in training
}

// Skip loads Mamba-2's D, whose elements each serve an equal share of the channels.
func (l Loader) Skip(length, channels int) *Skip {
	skip := &Skip{kernels: l.kernels}
	for _, factor := range l.vector("D", length) {
		skip.factors = append(skip.factors, slices.Repeat([]float32{factor}, channels/length)...)
	}
	skip.weight = l.weight("D")
	return skip
}

// AddSkip returns y plus what the skip carries over from x. It consumes y.
func (p *Pass) AddSkip(s *Skip, y, x Value) Value { return p.byRows(s, y, y, x) }

// Rows sets dst to y plus the skipped x.
func (k *Skip) Rows(dst, y, x simd.Mat, _ *simd.Buffer) {
	if dst != y {
		k.kernels.Copy(dst, y)
	}
	k.kernels.AddProduct(dst, simd.RowOf(k.factors).Repeat(x.Rows), x)
}
