package neural

import (
	"iter"
	"slices"

	"github.com/linattn/linattn/internal/simd"
	"github.com/linattn/linattn/internal/work"
	"github.com/linattn/linattn/internal/work/rowwise"
)

// In training, every sequence starts from zeros and no history is kept. Tasks can then divide the
// tokens as well as the channels, and each reads the few tokens around its own a second time.

// Forward sets dst from x, both of shape [T,C], with the bits that [Conv.Serve] gives from empty
// histories. offsets has the start of each sequence, and then T, or is nil for one. dst must not
// overlap x.
func (c *Conv) Forward(dst, x simd.View, offsets []int, workers int) {
	call := packedCall{Conv: c, dst: dst, x: x, offsets: offsets}
	packedCalls.Run((*packedCall).forward, call, call.tasks(), c.workers(workers, x.Rows))
}

// ConvGradients are the results of [Conv.Backward]. Any of them may be absent.
type ConvGradients struct {
	X      simd.View // [T,C], which is set, and must overlap neither x nor dy
	Weight simd.View // [C,W], which is added to
	Bias   simd.View // [1,C], which is added to
}

// Backward computes the gradients of [Conv.Forward] from dy, that of its result.
func (c *Conv) Backward(d ConvGradients, dy, x simd.View, offsets []int, workers int) {
	if x.Rows == 0 {
		return
	}
	call := packedCall{Conv: c, dst: d.X, dy: dy, x: x, offsets: offsets}
	if !d.Weight.Absent() || !d.Bias.Absent() {
		call.sums = rowwise.NewSums(c.set, work.CeilDiv(x.Rows, packedRows), c.Taps()+1, c.Channels())
		defer call.sums.Release()
	}
	packedCalls.Run((*packedCall).backward, call, call.tasks(), c.workers(workers, x.Rows))
	if call.sums != nil {
		totals := call.sums.Total()
		accumulate(c.set, d.Weight.Transposed(), totals.Top(c.Taps()))
		accumulate(c.set, d.Bias, totals.RowRange(c.Taps(), 1))
	}
}

// packedRows is how many tokens a task has.
const packedRows = 64

type packedCall struct {
	*Conv
	dst, dy, x simd.View
	offsets    []int
	sums       *rowwise.Sums // the gradient of each tap and then of the bias, or nil
}

type packedScratch struct{ window, sums, dy simd.Buffer }

var packedCalls work.Pool[packedCall, packedScratch]

// A convSpan is some channels of a run of tokens within one sequence.
type convSpan struct {
	col, cols     int
	first, tokens int
	before, after int // how many of the W-1 tokens on either side belong to the sequence
}

func (c *packedCall) tasksAcross() int { return work.CeilDiv(c.Channels(), convCols) }

func (c *packedCall) tasks() int { return c.tasksAcross() * work.CeilDiv(c.x.Rows, packedRows) }

// columns returns the first channel of a task, and how many it has.
func (c *packedCall) columns(task int) (col, cols int) {
	col = task % c.tasksAcross() * convCols
	return col, min(convCols, c.Channels()-col)
}

// sequenceOf returns the bounds of the sequence that a row belongs to.
func (c *packedCall) sequenceOf(row int) (start, end int) {
	if c.offsets == nil {
		return 0, c.x.Rows
	}
	next, _ := slices.BinarySearch(c.offsets, row+1)
	return c.offsets[next-1], c.offsets[next]
}

// spans yields a task's part of each sequence.
func (c *packedCall) spans(task int) iter.Seq[convSpan] {
	return func(yield func(convSpan) bool) {
		var s convSpan
		s.col, s.cols = c.columns(task)
		s.first = task / c.tasksAcross() * packedRows
		for end := min(s.first+packedRows, c.x.Rows); s.first < end; s.first += s.tokens {
			sequenceStart, sequenceEnd := c.sequenceOf(s.first)
			s.tokens = min(end, sequenceEnd) - s.first
			s.before = min(c.past(), s.first-sequenceStart)
			s.after = min(c.past(), sequenceEnd-s.first-s.tokens)
			if !yield(s) {
				return
			}
		}
	}
}

// window returns the history of a span's first token, and then so many tokens from that one on.
func (c *packedCall) window(s convSpan, tokens int, buffer *simd.Buffer) simd.Mat {
	window := buffer.Mat(c.past()+tokens, s.cols)
	zeros := c.past() - s.before
	c.set.Fill(window.Top(zeros), 0)
	x := c.x.Columns(s.col, s.cols)
	x.Load(c.set, window.RowRange(zeros, s.before+tokens), s.first-s.before)
	return window
}

func (c *packedCall) forward(scratch *packedScratch, task int) {
	for s := range c.spans(task) {
		sums := scratch.sums.Mat(s.tokens, s.cols)
		c.sum(sums, c.window(s, s.tokens, &scratch.window), s.col)
		c.activation.apply(c.set, sums, sums)
		dst := c.dst.Columns(s.col, s.cols)
		dst.Store(c.set, s.first, sums)
	}
}

func (c *packedCall) backward(scratch *packedScratch, task int) {
	var dWeights simd.Mat
	if c.sums != nil {
		dWeights = c.sums.Part(task / c.tasksAcross()).Columns(c.columns(task))
		c.set.Fill(dWeights, 0)
	}
	for s := range c.spans(task) {
		// A token reaches the outputs of the next W-1 too, so their gradients are needed as well.
		reached := s.tokens + s.after
		window := c.window(s, reached, &scratch.window)
		slopes := scratch.sums.Mat(reached, s.cols)
		c.sum(slopes, window, s.col)
		c.activation.slope(c.set, slopes, slopes)

		dSums := scratch.dy.Mat(reached, s.cols)
		dy := c.dy.Columns(s.col, s.cols)
		dy.Load(c.set, dSums, s.first)
		c.set.Product(dSums, dSums, slopes)

		if c.sums != nil {
			c.addWeightGradients(dWeights, dSums.Top(s.tokens), window)
		}
		if !c.dst.Absent() {
			dx := scratch.sums.Mat(s.tokens, s.cols)
			c.inputGradient(dx, dSums, s.col)
			dst := c.dst.Columns(s.col, s.cols)
			dst.Store(c.set, s.first, dx)
		}
	}
}

// addWeightGradients adds to a row for each tap and one for the bias. dSums is the gradient of
// what [Conv.sum] made of the window.
func (c *Conv) addWeightGradients(dWeights, dSums, window simd.Mat) {
	for i := range c.Taps() {
		dTap := dWeights.RowRange(i, 1).Repeat(dSums.Rows) // every token adds to the same row
		c.set.AddProduct(dTap, dSums, window.RowRange(i, dSums.Rows))
	}
	c.set.AddRows(dWeights.RowRange(c.Taps(), 1), dSums)
}

// inputGradient sets dx for the channels from col on. dSums starts at the same token, and goes on
// for W-1 more or to the end of the sequence.
func (c *Conv) inputGradient(dx, dSums simd.Mat, col int) {
	c.set.Product(dx, dSums.Top(dx.Rows), c.tap(c.past(), col, dx))
	for lag := 1; lag < min(c.Taps(), dSums.Rows); lag++ {
		reaching := dx.Top(min(dx.Rows, dSums.Rows-lag))
		c.set.AddProduct(reaching, dSums.RowRange(lag, reaching.Rows), c.tap(c.past()-lag, col, reaching))
	}
}
