package gsa_test

import (
	"fmt"
	"log"

	"github.com/linattn/linattn/gsa"
	"github.com/linattn/linattn/tensor"
)

// tokens returns rows of some width, as one sequence with one head.
func tokens(width int, data ...float32) *tensor.Tensor[float32] {
	t, err := tensor.FromSlice(data, 1, len(data)/width, 1, width)
	if err != nil {
		log.Fatal(err)
	}
	return t
}

// Each of two tokens fills a slot of its own. The second query matches the first token's key, and
// so gets its value back.
func Example() {
	out, err := gsa.Forward(gsa.Inputs[float32]{
		S:     tokens(2, 1, 0, 0, 1),
		K:     tokens(1, 1, -1),
		V:     tokens(1, 7, 3),
		Q:     tokens(1, 20, 20),
		Scale: 1,
	}, gsa.Options{})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%.2f\n", out.O.At(0, 1, 0, 0))
	// Output: 7.00
}

// With one slot and equal logits, ABC is the running mean of the values, however large the logits
// are. The state carries that mean into the next call.
func ExampleABCForward() {
	var state *tensor.Tensor[float32]
	for _, values := range [][]float32{{2, 4}, {6, 8}} {
		out, err := gsa.ABCForward(gsa.ABCInputs[float32]{
			S:     tokens(1, 1e30, 1e30),
			K:     tokens(1, 0, 0),
			V:     tokens(1, values...),
			Q:     tokens(1, 0, 0),
			State: state,
		}, gsa.Options{})
		if err != nil {
			log.Fatal(err)
		}
		state = out.State
		fmt.Printf("%.2f\n", out.O.Data())
	}
	// Output:
	// [2.00 3.00]
	// [4.00 5.00]
}
