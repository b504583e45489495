package nn

import (
	"cmp"
	"sync"

	"github.com/linattn/linattn/internal/operand"
	"github.com/linattn/linattn/internal/operand/route"
	"github.com/linattn/linattn/internal/simd"
	"github.com/linattn/linattn/internal/work"
	"github.com/linattn/linattn/pool"
	"github.com/linattn/linattn/tensor"
)

// A Conv is a causal depthwise convolution. With W taps, each channel computes
//
//	yₜ = bias + Σ weight[i]·xₜ₋₍W₋₁₎₊ᵢ
//
// and then, if asked, its SiLU. Its state is its history: the W-1 inputs before the
// first token, oldest first.
type Conv struct {
	taps simd.Mat // [W,C]
	bias []float32
	silu bool
}

// NewConv returns the convolution with a weight of shape [C,W]. The bias is [C], or nil.
func NewConv(weight, bias *tensor.Tensor[float32], silu bool) (*Conv, error) {
	var w operand.Operand
	operand.Bind(&w, "weight", weight)
	if err := w.Require("[C W], each at least 1", max(w.Dim(0), 1), max(w.Dim(1), 1)); err != nil {
		return nil, named(err)
	}
	channels := w.Dim(0)
	copied, err := copyBias(bias, channels, channels)
	if err != nil {
		return nil, err
	}
	taps := tensor.Convert[float32](weight.Permute(1, 0))
	return &Conv{simd.MatOf(taps.Data(), w.Dim(1), channels, channels), copied, silu}, nil
}

// NewHistory returns a pool of histories, [slots,W-1,C], all zeros.
func (c *Conv) NewHistory(slots int) *tensor.Tensor[float32] {
	return tensor.New[float32](slots, c.taps.Rows-1, c.taps.Cols)
}

// Serve sets dst from x, both of shape [T,C], and dst may be x. offsets packs sequences
// along T, as in gla.Inputs, or is nil for one. The pool of histories is read and
// updated as the route says, just as gla.Serve treats a pool of states. A route of None
// needs only a pool with no slots.
func (c *Conv) Serve(dst, x *tensor.Tensor[float32], offsets []int, history *tensor.Tensor[float32], r pool.Route, workers int) error {
	j := convJobs.Get().(*convJob)
	defer func() {
		j.Conv, j.dst, j.x, j.history = nil, operand.Operand{}, operand.Operand{}, operand.Operand{}
		convJobs.Put(j)
	}()
	j.Conv = c
	operand.Bind(&j.dst, "dst", dst)
	operand.Bind(&j.x, "x", x)
	operand.Bind(&j.history, "history", history)
	if j.offsets = append(j.offsets[:0], offsets...); offsets == nil {
		j.offsets = append(j.offsets, 0, j.x.Dim(0))
	}
	if err := j.check(r, workers); err != nil {
		return named(err)
	}
	j.from = append(j.from[:0], r.From...)

	const floatsPerWorker = 1 << 16
	workers = work.Workers(workers, float64(j.x.Dim(0))*float64(c.taps.Cols)/floatsPerWorker)
	j.scratch = work.Grown(j.scratch, workers)
	j.runner.Run(j, ceilDiv(c.taps.Cols, convCols), workers)
	return nil
}

// A task takes so many channels through every sequence, a block of tokens at a time.
const convCols, convRows = 256, 8

type convJob struct {
	*Conv
	dst, x, history operand.Operand
	offsets, from   []int
	route           route.Plan
	runner          work.Runner
	scratch         []convScratch
}

type convScratch struct{ initial, window, sums simd.Buffer }

var convJobs = sync.Pool{New: func() any { return new(convJob) }}

func (j *convJob) check(r pool.Route, workers int) error {
	tokens, channels := j.x.Dim(0), j.taps.Cols
	if err := cmp.Or(
		j.x.Require("[T C]", operand.Any, channels), j.dst.Require("[T C]", tokens, channels),
		j.history.Require("[slots W-1 C]", operand.Any, j.taps.Rows-1, channels),
		operand.CheckOffsets(j.offsets, tokens), operand.CheckWorkers(workers),
	); err != nil {
		return err
	}
	return cmp.Or(
		j.dst.ApartOrSame(&j.x), j.dst.Apart(&j.history), j.history.Apart(&j.x),
		j.route.Make(r, j.history.Dim(0), len(j.offsets)-1, func(n int) int { return j.offsets[n+1] - j.offsets[n] }),
	)
}

func (j *convJob) Do(worker, task int) {
	s, col, past := &j.scratch[worker], task*convCols, j.taps.Rows-1
	cols := min(convCols, j.taps.Cols-col)
	slot := func(slot int) simd.View {
		if slot == pool.None {
			return simd.View{}
		}
		return j.history.Last(slot).Columns(col, cols)
	}

	// Every read sees the pool as it was, so all of them come first.
	initial := s.initial.Mat(len(j.from)*past+1, cols)
	for n, from := range j.from {
		history := slot(from)
		history.Load(simd.Fastest(), initial.RowRange(n*past, past), 0)
	}

	window := s.window.Mat(past+convRows, cols)
	for n := range j.from {
		simd.Fastest().Copy(window.Top(past), initial.RowRange(n*past, past))
		for piece := range j.route.Pieces(n) {
			for done := 0; done < piece.Len; done += convRows {
				j.convolve(s, window, j.offsets[n]+piece.Start+done, min(convRows, piece.Len-done), col)
			}
			history := slot(piece.To)
			history.Store(simd.Fastest(), 0, window.Top(past))
		}
	}
}

// convolve computes n tokens from row on. The window starts with their history, and
// is left with that of the next token.
func (j *convJob) convolve(s *convScratch, window simd.Mat, row, n, col int) {
	past, cols := j.taps.Rows-1, window.Cols
	x, dst, sums := j.x.Last(0).Columns(col, cols), j.dst.Last(0).Columns(col, cols), s.sums.Mat(n, cols)
	x.Load(simd.Fastest(), window.RowRange(past, n), row)
	tap := func(i int) simd.Mat { return j.taps.RowRange(i, 1).Columns(col, cols).Repeat(n) }
	simd.Fastest().Product(sums, window.Top(n), tap(0))
	for i := 1; i <= past; i++ {
		simd.Fastest().AddProduct(sums, window.RowRange(i, n), tap(i))
	}
	if j.bias != nil {
		simd.Fastest().Add(sums, sums, simd.RowOf(j.bias[col:]).Repeat(n))
	}
	if j.silu {
		simd.Fastest().SiLU(sums, sums)
	}
	dst.Store(simd.Fastest(), row, sums)
	simd.Fastest().Copy(window.Top(past), window.RowRange(n, past))
}
