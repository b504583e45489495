package rowwise

import (
	"cmp"
	"fmt"

	"github.com/linattn/linattn/internal/operand"
	"github.com/linattn/linattn/internal/simd"
	"github.com/linattn/linattn/tensor"
)

// Apply checks that dst and x are [T,cols], where cols may be operand.Any, and runs the kernel.
func Apply(k Kernel, dst, x *tensor.Tensor[float32], cols, workers int) error {
	var args operand.List
	out, in := args.InPlace("dst", dst), args.Input("x", x)
	if err := cmp.Or(checkShapes(out, in, cols), operand.CheckWorkers(workers), args.Apart()); err != nil {
		return err
	}
	Run(simd.Fastest(), k, out.Last(0), in.Last(0), simd.View{}, workers)
	return nil
}

// ApplyGated is like [Apply] for a kernel with a second input, z, of the same shape.
func ApplyGated(k Kernel, dst, x, z *tensor.Tensor[float32], cols, workers int) error {
	var args operand.List
	out, in, gate := args.InPlace("dst", dst), args.Input("x", x), args.Input("z", z)
	err := cmp.Or(
		checkShapes(out, in, cols),
		gate.Require("[T C]", in.Dim(0), in.Dim(1)),
		operand.CheckWorkers(workers),
		args.Apart(),
	)
	if err != nil {
		return err
	}
	Run(simd.Fastest(), k, out.Last(0), in.Last(0), gate.Last(0), workers)
	return nil
}

// checkShapes checks that x is [T,cols], and that y, a result or its gradient, is like it.
func checkShapes(y, x *operand.Operand, cols int) error {
	return cmp.Or(x.Require("[T C]", operand.Any, cols), y.Require("[T C]", x.Dim(0), x.Dim(1)))
}

// ApplyBackward checks the tensors of a backward pass that has no weights, and runs it.
func ApplyBackward(k Differentiable, g Gradient[*tensor.Tensor[float32]], workers int) error {
	var args operand.List
	views, err := BindGradient(&args, g, operand.Any)
	if err := cmp.Or(err, operand.CheckWorkers(workers), args.Apart()); err != nil {
		return err
	}
	Backward(simd.Fastest(), k, views, workers)
	return nil
}

// BindGradient adds the tensors of a backward pass to a list, and returns their views if they are
// [T,cols]. DX, DZ and Z may be nil. The caller must still check the list for overlaps.
func BindGradient(
	args *operand.List, g Gradient[*tensor.Tensor[float32]], cols int,
) (Gradient[simd.View], error) {
	if g.DZ != nil && g.Z == nil {
		return Gradient[simd.View]{}, fmt.Errorf("%w: dz is not nil, and there is no z", operand.ErrShape)
	}
	dx, dz := args.InPlace("dx", g.DX), args.InPlace("dz", g.DZ)
	dy, x, z := args.Input("dy", g.DY), args.Input("x", g.X), args.Input("z", g.Z)
	err := cmp.Or(
		checkShapes(dy, x, cols),
		z.Allow("[T C]", x.Dim(0), x.Dim(1)),
		dx.Allow("[T C]", x.Dim(0), x.Dim(1)),
		dz.Allow("[T C]", x.Dim(0), x.Dim(1)),
	)
	if err != nil {
		return Gradient[simd.View]{}, err
	}
	return Gradient[simd.View]{DX: dx.Last(0), DZ: dz.Last(0), DY: dy.Last(0), X: x.Last(0), Z: z.Last(0)}, nil
}
