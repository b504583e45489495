package delta_test

import (
	"errors"
	"fmt"
	"log"
	"math"

	"github.com/linattn/linattn/delta"
	"github.com/linattn/linattn/pool"
	"github.com/linattn/linattn/tensor"
)

// must keeps the examples short.
func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

// A second write to a key replaces its value, where gla would add the two.
func Example() {
	keys := must(tensor.FromSlice([]float32{1, 0, 0, 1, 1, 0}, 1, 3, 1, 2)) // [B,T,H,K]: a, b, a
	in := delta.Inputs[float32]{Q: keys, K: keys, V: must(tensor.FromSlice([]float32{5, 7, 2}, 1, 3, 1, 1)), Scale: 1}
	out := must(delta.Forward(in, delta.Options{}))
	fmt.Println("o", out.O.Data(), "state", out.State.Data())
	// Output: o [5 7 2] state [2 7]
}

// Gated DeltaNet, as in Qwen3-Next: two value heads share each head of queries and
// keys, which the kernel normalises.
func ExampleBackward() {
	qk := must(tensor.FromSlice([]float32{3, 4, 3, 4}, 1, 2, 1, 2))
	ones := must(tensor.FromSlice([]float32{1, 1, 1, 1}, 1, 2, 2, 1))
	in := delta.Inputs[float32]{
		Q: qk, K: qk, V: ones,
		Beta:  must(tensor.FromSlice([]float32{0.5, 1, 0.5, 1}, 1, 2, 2)),
		G:     must(tensor.FromSlice([]float32{0, 0, -math.Ln2, -math.Ln2}, 1, 2, 2)),
		Scale: 1, NormEpsilon: 1e-6,
	}
	fmt.Printf("o     %.3g\n", must(delta.Forward(in, delta.Options{})).O.Data())

	// The gradient of the outputs' sum.
	d := must(delta.Backward(in, delta.Outputs[float32]{O: ones}, delta.Options{}))
	fmt.Printf("dbeta %.3g\n", d.Beta.Data())
	// Output:
	// o     [0.5 1 0.625 1]
	// dbeta [1.25 1 0.75 0.5]
}

// An engine drops the one request whose β is illegal, and keeps the batch.
func ExampleServe_error() {
	ones := must(tensor.FromSlice([]float32{1, 1}, 2, 1, 1, 1))
	in := delta.Inputs[float32]{K: ones, V: ones, Beta: must(tensor.FromSlice([]float32{0.5, -3}, 2, 1, 1)), State: tensor.New[float32](8, 1, 1, 1)}
	err := delta.Serve(nil, in, pool.Route{From: []int{4, 6}, To: []int{4, 6}}, delta.Options{})
	if fault, ok := errors.AsType[*pool.SequenceError](err); ok {
		fmt.Println("drop request", fault.Sequence, errors.Is(err, delta.ErrBeta))
	}
	// Output: drop request 1 true
}
