package bench

import (
	"fmt"
	"runtime"
	"slices"
	"testing"

	"github.com/linattn/linattn/internal/neural"
	"github.com/linattn/linattn/internal/simd"
	"github.com/linattn/linattn/internal/work"
	"github.com/linattn/linattn/nn"
	"github.com/linattn/linattn/tensor"
)

// The projections here have the shape of a Qwen3.5 layer's first one, and bfloat16 weights.
const linearIn, linearOut = 1024, 8192

func linearWeight() *tensor.Tensor[tensor.BFloat16] {
	return tensor.Convert[tensor.BFloat16](normal(linearOut, linearIn))
}

// view returns a view of a contiguous matrix.
func view(x *tensor.Tensor[float32]) simd.View {
	return simd.AsView(simd.MatOf(x.Data(), x.Dim(0), x.Dim(1), x.Dim(1)))
}

// eachPrecision runs a benchmark for each precision.
func eachPrecision(b *testing.B, run func(*testing.B, nn.Precision)) {
	for _, p := range []nn.Precision{nn.Float32, nn.BFloat16, nn.Int8, nn.Int4} {
		b.Run(fmt.Sprint("precision=", p), func(b *testing.B) { run(b, p) })
	}
}

// projection returns the workload of a product with so many rows.
func projection(rows, workers int, forward func(y, x *tensor.Tensor[float32])) workload {
	x, y := normal(rows, linearIn), normal(rows, linearOut)
	return workload{
		run:     func() { forward(y, x) },
		tokens:  float64(rows),
		flops:   2 * linearIn * linearOut * float64(rows),
		workers: workers,
	}
}

// BenchmarkLinear holds each precision against the float32 ceiling, on one worker and on all cores.
func BenchmarkLinear(b *testing.B) {
	weight := linearWeight()
	eachPrecision(b, func(b *testing.B, p nn.Precision) {
		l, err := nn.NewLinearAs(p, weight, nil)
		must(b, err)
		for _, workers := range []int{1, runtime.GOMAXPROCS(0)} {
			for _, rows := range []int{16, 64, 512} {
				b.Run(fmt.Sprintf("workers=%d/rows=%d", workers, rows), func(b *testing.B) {
					measure(b, projection(rows, workers, func(y, x *tensor.Tensor[float32]) {
						must(b, l.Forward(y, x, workers))
					}))
				})
			}
		}
	})
}

// BenchmarkLinearSets is the time of Int8 over that of Float32 with each set's kernels, for 512 rows.
func BenchmarkLinearSets(b *testing.B) {
	const rows = 512
	weight := view(normal(linearOut, linearIn))
	for _, set := range simd.Available() {
		at := func(p neural.Precision) workload {
			l := neural.NewLinear(set, neural.Packing{Precision: p, Format: simd.BFloat16}, linearOut, linearIn)
			l.SetRows(0, weight, 0)
			w := projection(rows, 1, func(y, x *tensor.Tensor[float32]) { l.Forward(view(y), view(x), 1) })
			w.kernels = set
			return w
		}
		b.Run(fmt.Sprint("set=", set), func(b *testing.B) { compare(b, at(neural.Int8), at(neural.Float32)) })
	}
}

// BenchmarkLinearStream runs a few rows through 1 GB of weights on all cores. It reports the rate at
// which it reads them, and that as a share of the rate at which the cores can read memory at all.
func BenchmarkLinearStream(b *testing.B) {
	const gigabyte = 1 << 30
	workers := runtime.GOMAXPROCS(0)
	readAll := reader(gigabyte, workers)
	block := view(normal(linearOut, linearIn))
	for _, c := range []struct {
		name      string
		precision neural.Precision
		stored    simd.Format
		rowBytes  int
	}{
		{name: "float32", precision: neural.Float32, stored: simd.Float32, rowBytes: 4 * linearIn},
		{name: "float32-of-bfloat16", precision: neural.Float32, stored: simd.BFloat16, rowBytes: 2 * linearIn},
		{name: "bfloat16", precision: neural.BFloat16, stored: simd.BFloat16, rowBytes: 2 * linearIn},
		{name: "int8", precision: neural.Int8, rowBytes: linearIn * 17 / 16},
		{name: "int4", precision: neural.Int4, rowBytes: linearIn * 9 / 16},
	} {
		b.Run("precision="+c.name, func(b *testing.B) {
			out := gigabyte / c.rowBytes / linearOut * linearOut
			l := neural.NewLinear(simd.Fastest(), neural.Packing{Precision: c.precision, Format: c.stored}, out, linearIn)
			pack := work.Func(func(_, task int) { l.SetRows(task*linearOut, block, 1) })
			new(work.Runner).Run(pack, out/linearOut, workers)

			for _, rows := range []int{1, 16} {
				x, y := view(normal(rows, linearIn)), view(tensor.New[float32](rows, out))
				b.Run(fmt.Sprint("rows=", rows), func(b *testing.B) {
					var product, read stopwatch
					for b.Loop() {
						product.time(func() { l.Forward(y, x, workers) })
						read.time(readAll)
					}
					rate, readRate := float64(out*c.rowBytes)/product.best.Seconds(), gigabyte/read.best.Seconds()
					b.ReportMetric(rate/1e9, "GB/s")
					b.ReportMetric(readRate/1e9, "read-GB/s")
					b.ReportMetric(100*rate/readRate, "%read")
				})
			}
		})
	}
}

// reader returns a function that reads so many bytes from huge pages, in one stream for each worker.
// It sums their squares, which takes no longer than reading them.
func reader(size, workers int) func() {
	const floatSize, floatsAtOnce = 4, 16 << 10
	memory := new(simd.LargeBuffer).Floats(size / floatSize)
	for i := range memory {
		memory[i] = 1
	}
	share := len(memory) / workers
	read := work.Func(func(_, task int) {
		sum := simd.ColumnOf(make([]float32, 1))
		for part := range slices.Chunk(memory[task*share:][:share], floatsAtOnce) {
			simd.Fastest().AddDots(sum, simd.RowOf(part), simd.RowOf(part))
		}
	})
	return func() { new(work.Runner).Run(read, workers, workers) }
}

// BenchmarkLinearPack is the rate at which NewLinearAs takes in weights, on all cores.
func BenchmarkLinearPack(b *testing.B) {
	weight := linearWeight()
	eachPrecision(b, func(b *testing.B, p nn.Precision) {
		b.SetBytes(2 * linearIn * linearOut)
		for b.Loop() {
			_, err := nn.NewLinearAs(p, weight, nil)
			must(b, err)
		}
	})
}
