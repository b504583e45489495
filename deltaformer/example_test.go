package deltaformer_test

import (
	"fmt"
	"log"

	"github.com/linattn/linattn/deltaformer"
	"github.com/linattn/linattn/tensor"
)

// With equal scores, each value first loses the mean of the corrected values before it. So 4, 6
// and 9 become 4, 2 and 6, and the outputs are the running means of those.
func Example() {
	zeros := tensor.New[float32](1, 3, 1, 1) // [B,T,H,K]
	values, err := tensor.FromSlice([]float32{4, 6, 9}, 1, 3, 1, 1)
	if err != nil {
		log.Fatal(err)
	}
	in := deltaformer.Inputs[float32]{Q: zeros, K: zeros, V: values}
	out, err := deltaformer.Forward(in, deltaformer.Options{})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%.3f\n", out.O.Data())
	// Output: [4.000 3.000 4.000]
}
