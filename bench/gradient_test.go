package bench

import (
	"fmt"
	"runtime"
	"testing"

	"github.com/linattn/linattn/nn"
)

// BenchmarkLinearTraining is each of a projection's three products, on 2,048 rows and all cores.
// The step is all three after a change of the weights, and gets no credit for packing them again.
func BenchmarkLinearTraining(b *testing.B) {
	const rows = 2048
	for _, size := range []struct{ in, out int }{{512, 512}, {512, 3584}, {1792, 512}, {512, 8192}} {
		weight, dWeight := normal(size.out, size.in), normal(size.out, size.in)
		x, dx := normal(rows, size.in), normal(rows, size.in)
		y, dy := normal(rows, size.out), normal(rows, size.out)
		l, err := nn.NewLinear(weight, nil)
		must(b, err)

		run := func(name string, products int, call func(*testing.B)) {
			b.Run(fmt.Sprintf("in=%d/out=%d/product=%s", size.in, size.out, name), func(b *testing.B) {
				measure(b, workload{
					run:     func() { call(b) },
					tokens:  rows,
					flops:   2 * rows * float64(products*size.in*size.out),
					workers: runtime.GOMAXPROCS(0),
				})
			})
		}
		run("y", 1, func(b *testing.B) { must(b, l.Forward(y, x, 0)) })
		run("dx", 1, func(b *testing.B) { must(b, l.Backward(dx, nil, nil, dy, nil, 0)) })
		run("dW", 1, func(b *testing.B) { must(b, l.Backward(nil, dWeight, nil, dy, x, 0)) })
		run("step", 3, func(b *testing.B) {
			must(b, l.SetWeights(weight, nil, 0))
			must(b, l.Forward(y, x, 0))
			must(b, l.Backward(dx, dWeight, nil, dy, x, 0))
		})
	}
}
