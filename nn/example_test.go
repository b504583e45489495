package nn_test

import (
	"errors"
	"fmt"
	"log"

	"github.com/linattn/linattn/nn"
	"github.com/linattn/linattn/tensor"
)

// A projection with bfloat16 weights, and a norm that half of its outputs gate.
func Example() {
	weight, err := tensor.FromSlice([]float32{3, 0, 0, 4, 0, 0, 50, 50}, 4, 2) // [out,in]
	if err != nil {
		log.Fatal(err)
	}
	linear, err := nn.NewLinear(tensor.Convert[tensor.BFloat16](weight), nil)
	if err != nil {
		log.Fatal(err)
	}
	ones, err := tensor.FromSlice([]float32{1, 1}, 2)
	if err != nil {
		log.Fatal(err)
	}
	norm, err := nn.NewRMSNorm(ones, 2, 1, 0, nn.SigmoidAfter)
	if err != nil {
		log.Fatal(err)
	}

	x, _ := ones.Reshape(1, 2)
	projected := tensor.New[float32](1, 4)
	y, z := projected.Slice(1, 0, 2), projected.Slice(1, 2, 4)
	if err := errors.Join(linear.Forward(projected, x, 0), norm.Forward(y, y, z, 0)); err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%.3g\n", y.Data())
	// Output: [0.424 1.13]
}
