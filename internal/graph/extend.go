package graph

import "github.com/linattn/linattn/internal/simd"

// ExtendHeads returns x, which has so many heads, with all of a shared value's columns after those of each head.
// The result is x itself if the shared value is the zero Value.
func (p *Pass) ExtendHeads(x Value, heads int, shared Value) Value {
	if shared.Mat.Cols == 0 {
		return x.unchanged()
	}
	set, width := p.options.Kernels, x.Mat.Cols/heads
	y := p.newFor(x, x.Mat.Cols+heads*shared.Mat.Cols)
	for head := range heads {
		own, common := splitHead(y.Mat, head, width, shared.Mat.Cols)
		set.Copy(own, x.Mat.Columns(head*width, width))
		set.Copy(common, shared.Mat)
	}
	if p.tape == nil {
		return y
	}

	return p.record(y, []Value{x, shared}, nil, func(dy Value, d []Value) {
		dx, dShared := d[0].Mat, d[1].Mat
		if shared.wantsGradient() {
			set.Fill(dShared, 0)
		}
		for head := range heads {
			dOwn, dCommon := splitHead(dy.Mat, head, width, shared.Mat.Cols)
			if x.wantsGradient() {
				set.Copy(dx.Columns(head*width, width), dOwn)
			}
			if shared.wantsGradient() {
				set.Add(dShared, dShared, dCommon)
			}
		}
	})
}

// splitHead returns the two parts of one extended head, given their widths.
func splitHead(extended simd.Mat, head, ownCols, commonCols int) (own, common simd.Mat) {
	first := head * (ownCols + commonCols)
	return extended.Columns(first, ownCols), extended.Columns(first+ownCols, commonCols)
}
