package pool_test

import (
	"fmt"
	"log"
	"slices"

	"github.com/linattn/linattn/gla"
	"github.com/linattn/linattn/pool"
	"github.com/linattn/linattn/tensor"
)

// With q = k = v = 1 and no gate, a state counts its tokens.
func Example() {
	states := tensor.New[float32](4, 1, 1, 1) // [slots,H,K,V]
	serve := func(offsets []int, route pool.Route) {
		tokens := offsets[len(offsets)-1]
		ones, err := tensor.FromSlice(slices.Repeat([]float32{1}, tokens), 1, tokens, 1, 1)
		if err != nil {
			log.Fatal(err)
		}
		in := gla.Inputs[float32]{K: ones, V: ones, State: states, Offsets: offsets}
		if err := gla.Serve(nil, in, route, gla.Options{}); err != nil {
			log.Fatal(err)
		}
		fmt.Println(states.Data())
	}

	// A new request fills slot 0, and caches its first 60 tokens in slot 3.
	serve([]int{0, 100}, pool.Route{
		From:      []int{pool.None},
		To:        []int{0},
		Snapshots: []pool.Snapshot{{Sequence: 0, Tokens: 60, To: 3}},
	})
	// It takes a step, while two more requests start from that prefix.
	serve([]int{0, 1, 6, 26}, pool.Route{From: []int{0, 3, 3}, To: []int{0, 1, 2}})
	// Output:
	// [100 0 0 60]
	// [101 65 80 60]
}
