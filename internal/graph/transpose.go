package graph

import "github.com/linattn/linattn/internal/simd"

// TransposeHeads reorders the heads of x, which have some width and lie in so many groups. The result has the first
// head of each group, then the second of each, and so on.
func (p *Pass) TransposeHeads(x Value, groups, width int) Value {
	y := p.newFor(x, x.Mat.Cols)
	p.transposeHeads(y.Mat, x.Mat, groups, width)
	if p.tape == nil {
		return y
	}
	return p.record(y, []Value{x}, nil, func(dy Value, dx []Value) {
		p.transposeHeads(dx[0].Mat, dy.Mat, dy.Mat.Cols/width/groups, width)
	})
}

func (p *Pass) transposeHeads(dst, src simd.Mat, groups, width int) {
	heads := src.Cols / width
	groupHeads := heads / groups
	for head := range heads {
		place := head%groupHeads*groups + head/groupHeads
		p.options.Kernels.Copy(dst.Columns(place*width, width), src.Columns(head*width, width))
	}
}
