package dplr_test

import (
	"fmt"
	"log"
	"math"

	"github.com/linattn/linattn/dplr"
	"github.com/linattn/linattn/tensor"
)

// must keeps the examples short.
func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

// One token of RWKV-7, which removes part of what the state holds along κ.
func Example() {
	vector := func(x ...float32) *tensor.Tensor[float32] { return must(tensor.FromSlice(x, 1, 1, 1, len(x))) }
	kappa, rate := vector(0.6, 0.8), vector(0.5, 1)
	in := dplr.Inputs[float32]{
		Q: vector(1, 1), K: vector(1, 0), V: vector(1),
		A:     vector(-0.6, -0.8),
		B:     must(tensor.Mul(kappa, rate)),
		G:     vector(float32(math.Log(0.9)), float32(math.Log(0.6))),
		State: must(tensor.FromSlice([]float32{1, 2}, 1, 1, 2, 1)),
		Scale: 1,
	}
	out := must(dplr.Forward(in, dplr.Options{}))
	fmt.Printf("o  %.3g\n", out.O.Data())

	d := must(dplr.Backward(in, dplr.Outputs[float32]{O: vector(1)}, dplr.Options{}))
	fmt.Printf("da %.3g\ndb %.3g\n", d.A.Data(), d.B.Data())
	// Output:
	// o  [0.68]
	// da [1.1 2.2]
	// db [-2.2 -2.2]
}
