package nn_test

import (
	"errors"
	"fmt"
	"log"

	"github.com/linattn/linattn/nn"
	"github.com/linattn/linattn/tensor"
)

// Gradient descent fits a projection to y = 3·x₀ - 2·x₁.
func ExampleLinear_Backward() {
	x, errX := tensor.FromSlice([]float32{1, 0, 0, 1, 1, 1}, 3, 2)
	target, errTarget := tensor.FromSlice([]float32{3, -2, 1}, 3, 1)
	weight := tensor.New[float32](1, 2)
	linear, err := nn.NewLinear(weight, nil)
	if err := errors.Join(errX, errTarget, err); err != nil {
		log.Fatal(err)
	}

	const rate = 0.5
	dy, dWeight := tensor.New[float32](3, 1), tensor.New[float32](1, 2)
	for range 30 {
		// The gradient of half the squared error is y - target.
		if err := linear.Forward(dy, x, 0); err != nil {
			log.Fatal(err)
		}
		for i, want := range target.Data() {
			dy.Data()[i] -= want
		}

		clear(dWeight.Data())
		if err := linear.Backward(nil, dWeight, nil, dy, x, 0); err != nil {
			log.Fatal(err)
		}
		for i, slope := range dWeight.Data() {
			weight.Data()[i] -= rate * slope
		}
		if err := linear.SetWeights(weight, nil, 0); err != nil {
			log.Fatal(err)
		}
	}
	fmt.Printf("%.3f\n", weight.Data())
	// Output: [3.000 -2.000]
}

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

	x, err := ones.Reshape(1, 2)
	if err != nil {
		log.Fatal(err)
	}
	projected := tensor.New[float32](1, 4)
	y, z := projected.Slice(1, 0, 2), projected.Slice(1, 2, 4)
	if err := errors.Join(linear.Forward(projected, x, 0), norm.Forward(y, y, z, 0)); err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%.3g\n", y.Data())
	// Output: [0.424 1.13]
}
