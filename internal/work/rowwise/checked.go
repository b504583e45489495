package rowwise

import (
	"cmp"

	"github.com/linattn/linattn/internal/operand"
	"github.com/linattn/linattn/internal/simd"
	"github.com/linattn/linattn/tensor"
)

// A Second is a kernel's optional second input.
type Second struct {
	Name   string // empty if there is none
	Tensor *tensor.Tensor[float32]
	Cols   int
}

// Apply checks that dst and x are [T,cols], where cols may be operand.Any, and runs the kernel.
func Apply(k Kernel, dst, x *tensor.Tensor[float32], cols int, y Second, workers int) error {
	var out, in, second operand.Operand
	operand.Bind(&out, "dst", dst)
	operand.Bind(&in, "x", x)
	operand.Bind(&second, y.Name, y.Tensor)
	err := cmp.Or(
		in.Require("[T C]", operand.Any, cols),
		out.Require("[T C]", in.Dim(0), in.Dim(1)),
		operand.CheckWorkers(workers),
	)
	if err == nil && y.Name != "" {
		err = second.Require("[T C]", in.Dim(0), y.Cols)
	}
	if err != nil {
		return err
	}
	if err := cmp.Or(out.ApartOrSame(&in), out.ApartOrSame(&second)); err != nil {
		return err
	}
	Run(simd.Fastest(), k, out.Last(0), in.Last(0), second.Last(0), workers)
	return nil
}
