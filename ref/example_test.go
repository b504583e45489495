package ref_test

import (
	"fmt"
	"log"

	"github.com/linattn/linattn/decay"
	"github.com/linattn/linattn/gla"
	"github.com/linattn/linattn/ref"
	"github.com/linattn/linattn/tensor"
)

// The oracle finds a fault that was planted in one head.
func ExampleCompare() {
	x := tensor.New[float32](1, 100, 2, 8)
	for i := range x.Data() {
		x.Data()[i] = float32(i%7 - 3)
	}
	in := gla.Inputs[float32]{Q: x, K: x, V: x, Gamma: decay.ALiBi(2)}
	got, err := gla.Forward(in, gla.Options{})
	if err != nil {
		log.Fatal(err)
	}
	got.O.Set(0, 0, 64, 1, 5)

	want, err := ref.Forward(ref.Widen(in))
	if err != nil {
		log.Fatal(err)
	}
	diff, err := ref.Compare(got.O, want.O, 2)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(diff.Heads[0] <= 1e-5, diff.Heads[1] <= 1e-5, diff.Worst)
	// Output: true false [0 64 1 5]
}
