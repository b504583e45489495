package gla_test

import (
	"fmt"
	"log"
	"math"
	"slices"

	"github.com/linattn/linattn/gla"
	"github.com/linattn/linattn/tensor"
)

// must keeps the examples short.
func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

// With q = k = 1 the output is a decaying sum of the values.
func Example() {
	ones := must(tensor.FromSlice([]float32{1, 1, 1}, 1, 3, 1, 1)) // [B,T,H,K]
	in := gla.Inputs[float32]{
		Q: ones, K: ones,
		V:     must(tensor.FromSlice([]float32{8, 0, 1}, 1, 3, 1, 1)),
		Gamma: must(tensor.FromSlice([]float32{-math.Ln2}, 1)), // halve the state at each token
	}
	out := must(gla.Forward(in, gla.Options{}))
	fmt.Printf("o  %.3g\n", out.O.Data())

	// The gradient of the outputs' sum.
	d := must(gla.Backward(in, gla.Outputs[float32]{O: ones}, gla.Options{}))
	fmt.Printf("dv %.3g\n", d.V.Data())
	// Output:
	// o  [8 4 3]
	// dv [1.75 1.5 1]
}

// A prompt goes through in one call. Each later token then updates the state in
// place, and the calls allocate nothing.
func ExampleForwardInto_prefillThenDecode() {
	prompt := must(tensor.FromSlice([]float32{1, 1, 1}, 1, 3, 1, 1))
	state := must(gla.Forward(gla.Inputs[float32]{Q: prompt, K: prompt, V: prompt}, gla.Options{})).State

	token, o := must(tensor.FromSlice([]float32{1}, 1, 1, 1, 1)), tensor.New[float32](1, 1, 1, 1)
	for range 2 {
		in := gla.Inputs[float32]{Q: token, K: token, V: token, State: state}
		if err := gla.ForwardInto(gla.Outputs[float32]{O: o, State: state}, in, gla.Options{}); err != nil {
			log.Fatal(err)
		}
		fmt.Println(o.Data())
	}
	// Output:
	// [4]
	// [5]
}

// Sequences of 2, 0 and 3 tokens lie end to end, and each has a state of its own.
func ExampleForward_packed() {
	ones := must(tensor.FromSlice([]float32{1, 1, 1, 1, 1}, 1, 5, 1, 1))
	out := must(gla.Forward(gla.Inputs[float32]{Q: ones, K: ones, V: ones, Offsets: []int{0, 2, 2, 5}}, gla.Options{}))
	fmt.Println(out.O.Data(), out.State.Data())
	// Output: [1 2 1 2 3] [2 0 3]
}

// Six value heads share two heads of queries and keys, which are not copied.
func ExampleForward_groupedHeads() {
	out := must(gla.Forward(gla.Inputs[float32]{
		Q: must(tensor.FromSlice([]float32{1, 1}, 1, 1, 2, 1)),
		K: must(tensor.FromSlice([]float32{1, 10}, 1, 1, 2, 1)),
		V: must(tensor.FromSlice([]float32{1, 2, 3, 4, 5, 6}, 1, 1, 6, 1)),
	}, gla.Options{}))
	fmt.Println(out.O.Data())
	// Output: [1 2 3 40 50 60]
}

// Q, K, V and O are bfloat16, which cannot count past 256 in ones. The state is float32.
func ExampleForward_bfloat16() {
	ones := tensor.Convert[tensor.BFloat16](must(tensor.FromSlice(slices.Repeat([]float32{1}, 1001), 1, 1001, 1, 1)))
	out := must(gla.Forward(gla.Inputs[tensor.BFloat16]{Q: ones, K: ones, V: ones}, gla.Options{}))
	fmt.Println(out.O.At(0, 1000, 0, 0), out.State.At(0, 0, 0, 0))
	// Output: 1000 1001
}

// Q, K and V are views of one projection, and their gradients views of another.
func ExampleBackwardInto_fusedQKV() {
	const batch, tokens, heads, width = 1, 2, 1, 1
	split := func(qkv *tensor.Tensor[float32]) (q, k, v *tensor.Tensor[float32]) {
		all := must(qkv.Reshape(batch, tokens, 3*heads, width))
		return all.Slice(2, 0, heads), all.Slice(2, heads, 2*heads), all.Slice(2, 2*heads, 3*heads)
	}
	qkv := must(tensor.FromSlice([]float32{1, 2, 3, 4, 5, 6}, batch, tokens, 3*heads*width))
	dqkv := tensor.New[float32](qkv.Shape()...)

	var in gla.Inputs[float32]
	var d gla.Gradients[float32]
	in.Q, in.K, in.V = split(qkv)
	d.Q, d.K, d.V = split(dqkv)
	do := must(tensor.FromSlice([]float32{1, 1}, batch, tokens, heads, width))
	if err := gla.BackwardInto(d, in, gla.Outputs[float32]{O: do}, gla.Options{}); err != nil {
		log.Fatal(err)
	}
	fmt.Println(dqkv)
	// Output: [1 2 3]: [[[6 15 10] [36 24 20]]]
}
