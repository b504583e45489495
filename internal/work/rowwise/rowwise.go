// Package rowwise applies a function to the rows of matrices, on any views and on the workers.
package rowwise

import (
	"cmp"
	"sync"

	"github.com/linattn/linattn/internal/operand"
	"github.com/linattn/linattn/internal/simd"
	"github.com/linattn/linattn/internal/work"
	"github.com/linattn/linattn/tensor"
)

// A Kernel sets some rows of dst from the same rows of x and y. dst may be either, and
// y has no rows if the call has none.
type Kernel interface {
	Rows(dst, x, y simd.Mat, scratch *simd.Buffer)
}

// A Func is a Kernel of each element of x alone.
type Func func(dst, x simd.Mat)

// Rows calls f, on pieces of a row that is too long for one call of assembly.
func (f Func) Rows(dst, x, _ simd.Mat, _ *simd.Buffer) {
	const longest = 1 << 16
	for col := 0; col < x.Cols; col += longest {
		n := min(longest, x.Cols-col)
		f(dst.Columns(col, n), x.Columns(col, n))
	}
}

// A Second is a kernel's optional second input.
type Second struct {
	Name   string // empty if there is none
	Tensor *tensor.Tensor[float32]
	Cols   int
}

type job struct {
	kernel    Kernel
	dst, x, y operand.Operand
	block     int // rows in a task
	runner    work.Runner
	scratch   []scratch
}

type scratch struct{ dst, x, y, kernel simd.Buffer }

var jobs = sync.Pool{New: func() any { return new(job) }}

// Apply checks that dst and x are [T,cols], where cols may be operand.Any, and runs the kernel.
func Apply(k Kernel, dst, x *tensor.Tensor[float32], cols int, y Second, workers int) error {
	j := jobs.Get().(*job)
	defer func() {
		j.kernel, j.dst, j.x, j.y = nil, operand.Operand{}, operand.Operand{}, operand.Operand{}
		jobs.Put(j)
	}()
	operand.Bind(&j.dst, "dst", dst)
	operand.Bind(&j.x, "x", x)
	operand.Bind(&j.y, y.Name, y.Tensor)
	err := cmp.Or(j.x.Require("[T C]", operand.Any, cols), j.dst.Require("[T C]", j.x.Dim(0), j.x.Dim(1)), operand.CheckWorkers(workers))
	if err == nil && y.Name != "" {
		err = j.y.Require("[T C]", j.x.Dim(0), y.Cols)
	}
	if err == nil {
		err = cmp.Or(j.dst.ApartOrSame(&j.x), j.dst.ApartOrSame(&j.y))
	}
	if rows, cols := j.x.Dim(0), j.x.Dim(1); err == nil && cols > 0 {
		const blockFloats, floatsPerWorker = 4 << 10, 1 << 16
		j.kernel, j.block = k, max(blockFloats/cols, 1)
		workers = work.Workers(workers, float64(rows)*float64(cols)/floatsPerWorker)
		j.scratch = work.Grown(j.scratch, workers)
		j.runner.Run(j, (rows+j.block*blocksPerTask-1)/(j.block*blocksPerTask), workers)
	}
	return err
}

// blocksPerTask gives each worker a long enough run of memory for the hardware to prefetch.
const blocksPerTask = 16

func (j *job) Do(worker, task int) {
	s, dst, x, y := &j.scratch[worker], j.dst.Last(0), j.x.Last(0), j.y.Last(0)
	end := min((task+1)*blocksPerTask*j.block, x.Rows)
	for row := task * blocksPerTask * j.block; row < end; row += j.block {
		n := min(j.block, end-row)
		out, direct := dst.Writable(row, n)
		if !direct {
			out = s.dst.Mat(n, dst.Cols)
		}
		if j.kernel.Rows(out, rowsOf(&x, row, n, &s.x), rowsOf(&y, row, n, &s.y), &s.kernel); !direct {
			dst.Store(simd.Fastest(), row, out)
		}
	}
}

func rowsOf(v *simd.View, row, n int, b *simd.Buffer) simd.Mat {
	m, ok := v.Readable(row, n)
	if !ok && !v.Absent() {
		m = b.Mat(n, v.Cols)
		v.Load(simd.Fastest(), m, row)
	}
	return m
}
