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
	for head := range heads {
		place := transposedPlace(head, heads, groups)
		p.options.Kernels.Copy(dst.Columns(place*width, width), src.Columns(head*width, width))
	}
}

func transposedPlace(head, heads, groups int) int {
	groupHeads := heads / groups
	return head%groupHeads*groups + head/groupHeads
}

// TransposedOrder returns, for each column of the result of [Pass.TransposeHeads], the column that it came from.
func TransposedOrder(heads, groups, width int) []int {
	order := make([]int, heads*width)
	for col := range order {
		order[transposedPlace(col/width, heads, groups)*width+col%width] = col
	}
	return order
}
