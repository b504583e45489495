package block

import (
	"github.com/linattn/linattn/internal/simd"
	"github.com/linattn/linattn/internal/work/rowwise"
)

// An Activation is a function of each element of a token, with weights for each column.
type Activation interface{ rowwise.Kernel }

// timeStep computes softplus(x + bias), clamped to a range.
type timeStep struct {
	kernels         simd.Set
	bias            []float32
	least, greatest float32
}

func (k *timeStep) Rows(dst, x, _ simd.Mat, _ *simd.Buffer) {
	k.kernels.Add(dst, x, simd.RowOf(k.bias).Repeat(x.Rows))
	k.kernels.Softplus(dst, dst)
	for i := range dst.Rows {
		steps := dst.Row(i)
		for h, step := range steps {
			steps[h] = min(max(step, k.least), k.greatest)
		}
	}
}

// scaleColumns multiplies each column by its factor.
type scaleColumns struct {
	kernels simd.Set
	factors []float32
}

func (k *scaleColumns) Rows(dst, x, _ simd.Mat, _ *simd.Buffer) {
	k.kernels.Product(dst, x, simd.RowOf(k.factors).Repeat(x.Rows))
}

// A Skip carries a mixer's input past its operator, with a factor for each channel.
type Skip struct {
	kernels simd.Set
	factors []float32
}

// Rows adds the skipped x to dst.
func (k *Skip) Rows(dst, _, x simd.Mat, _ *simd.Buffer) {
	k.kernels.AddProduct(dst, simd.RowOf(k.factors).Repeat(x.Rows), x)
}

// scaleByHead multiplies each head of x by its column of the scales.
type scaleByHead simd.Set

func (k scaleByHead) Rows(dst, x, scales simd.Mat, _ *simd.Buffer) {
	width := x.Cols / scales.Cols
	for i := range x.Rows {
		simd.Set(k).ScaleRows(dst.Split(i, width), scales.Split(i, 1), x.Split(i, width))
	}
}

// multiply multiplies each element of x by that of y.
type multiply simd.Set

func (k multiply) Rows(dst, x, y simd.Mat, _ *simd.Buffer) { simd.Set(k).Product(dst, x, y) }
