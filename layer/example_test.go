package layer_test

import (
	"bytes"
	"errors"
	"fmt"
	"log"
	"math"

	"github.com/linattn/linattn/gla"
	"github.com/linattn/linattn/layer"
	"github.com/linattn/linattn/pool"
	"github.com/linattn/linattn/tensor"
)

// A prompt of five tokens and then a step, in slot 3 of a pool.
func Example() {
	l, err := layer.Load("testdata/qwen3_next", 1)
	if err != nil {
		log.Fatal(err)
	}
	states := l.NewStates(8)

	x := tensor.New[float32](6, l.Hidden())
	for i := range x.Data() {
		x.Data()[i] = float32(i%5) - 2
	}
	y := tensor.New[float32](x.Shape()...)
	prompt := pool.Route{From: []int{pool.None}, To: []int{3}}
	step := pool.Route{From: []int{3}, To: []int{3}}
	err = errors.Join(
		l.Serve(y.Slice(0, 0, 5), x.Slice(0, 0, 5), nil, states, prompt, gla.Options{}),
		l.Serve(y.Slice(0, 5, 6), x.Slice(0, 5, 6), nil, states, step, gla.Options{}),
	)
	if err != nil {
		log.Fatal(err)
	}

	whole, err := l.Forward(x, gla.Options{})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(y.Shape(), math.Abs(float64(y.At(5, 0)-whole.At(5, 0))) < 1e-4)
	// Output: [6 24] true
}

// A slot leaves one pool, and comes back in another.
func ExampleStates_Save() {
	l, err := layer.Load("testdata/qwen3_next", 1)
	if err != nil {
		log.Fatal(err)
	}
	var file bytes.Buffer
	if err := l.NewStates(8).Save(&file, 3); err != nil {
		log.Fatal(err)
	}
	fmt.Println(l.SlotBytes(), l.NewStates(1).Restore(&file, 0))
	// Output: 1008 <nil>
}
