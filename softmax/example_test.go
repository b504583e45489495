package softmax_test

import (
	"fmt"
	"log"
	"math"

	"github.com/linattn/linattn/softmax"
	"github.com/linattn/linattn/tensor"
)

// tokens returns one sequence with one head of width 1, as [B,T,H,K].
func tokens(values ...float32) *tensor.Tensor[float32] {
	x, err := tensor.FromSlice(values, 1, len(values), 1, 1)
	if err != nil {
		log.Fatal(err)
	}
	return x
}

// A query of 0 weighs all the tokens so far alike. The last query prefers the second key by 2 to 1.
func Example() {
	in := softmax.Inputs[float32]{Q: tokens(0, 0, 1), K: tokens(0, math.Ln2, 0), V: tokens(4, 8, 0)}
	out, err := softmax.Forward(in, softmax.Options{})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%.3f\n", out.O.Data())
	// Output: [4.000 6.000 5.000]
}

// A decoding step has one query, and the keys and values of every token so far, its own included.
// Those can be views of a cache that has room for more.
func ExampleForwardInto() {
	keys, values := tokens(0, math.Ln2, 0, 0, 0), tokens(4, 8, 0, 0, 0)
	const length = 3
	in := softmax.Inputs[float32]{Q: tokens(1), K: keys.Slice(1, 0, length), V: values.Slice(1, 0, length)}
	out := softmax.Outputs[float32]{O: tokens(0)}
	if err := softmax.ForwardInto(out, in, softmax.Options{}); err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%.3f\n", out.O.Data())
	// Output: [5.000]
}

// The gradient of the last output at the values is that token's weights.
func ExampleBackward() {
	in := softmax.Inputs[float32]{Q: tokens(0, 0, 1), K: tokens(0, math.Ln2, 0), V: tokens(4, 8, 0)}
	d, err := softmax.Backward(in, softmax.Outputs[float32]{O: tokens(0, 0, 1)}, softmax.Options{})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%.3f\n", d.V.Data())
	// Output: [0.250 0.500 0.250]
}
