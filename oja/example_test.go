package oja_test

import (
	"fmt"
	"log"

	"github.com/linattn/linattn/oja"
	"github.com/linattn/linattn/tensor"
)

// tokens returns a row of two numbers for each token, as one sequence with one head.
func tokens(data ...float32) *tensor.Tensor[float32] {
	t, err := tensor.FromSlice(data, 1, len(data)/2, 1, 2)
	if err != nil {
		log.Fatal(err)
	}
	return t
}

// The Oja rule keeps one key for each value. Filing a value under a new key unfiles it from the old.
func Example() {
	out, err := oja.Forward(oja.Inputs[float32]{
		K:     tokens(1, 0, 0, 1, 0, 0), // the first key, the second, and none
		V:     tokens(1, 0, 1, 0, 0, 0), // the same value twice
		Q:     tokens(1, 0, 1, 0, 0, 1), // ask the first key twice, and then the second
		Scale: 1,
	}, oja.Options{})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(out.O.Data())
	// Output: [1 0 0 0 1 0]
}
