package neural

import (
	"slices"

	"github.com/linattn/linattn/internal/operand"
	"github.com/linattn/linattn/internal/operand/route"
	"github.com/linattn/linattn/internal/simd"
	"github.com/linattn/linattn/internal/work"
	"github.com/linattn/linattn/pool"
	"github.com/linattn/linattn/tensor"
)

// A Conv is a causal depthwise convolution. With W taps, each channel computes
//
//	yₜ = activation(bias + Σ weight[i]·xₜ₋₍W₋₁₎₊ᵢ)
//
// Its state is its history: the W-1 inputs before the first token, oldest first.
type Conv struct {
	set        simd.Set
	taps       simd.Mat  // the weight's transpose, [W,C]
	bias       []float32 // or nil
	activation Activation
}

// NewConv returns a convolution whose weight, of shape [channels,taps], is zero until
// [Conv.SetRows] fills it. There is no bias.
func NewConv(set simd.Set, channels, taps int, activation Activation) *Conv {
	weight := simd.MatOf(make([]float32, taps*channels), taps, channels, channels)
	return &Conv{set: set, taps: weight, activation: activation}
}

// SetRows copies some rows of the weight, from channel first on.
func (c *Conv) SetRows(first int, rows simd.View) {
	taps := rows.Transposed()
	taps.Load(c.set, c.taps.Columns(first, rows.Rows), 0)
}

// SetBias copies a bias, which has an element for each channel or is nil.
func (c *Conv) SetBias(bias []float32) { c.bias = slices.Clone(bias) }

// Bias returns the bias, which the caller must not change, or nil.
func (c *Conv) Bias() []float32 { return c.bias }

// Channels returns the width of a token.
func (c *Conv) Channels() int { return c.taps.Cols }

// Taps returns how many tokens an output depends on.
func (c *Conv) Taps() int { return c.taps.Rows }

// past returns the number of tokens in a history.
func (c *Conv) past() int { return c.taps.Rows - 1 }

// A task has up to convCols channels, and takes them convRows tokens at a time.
const convCols, convRows = 256, 8

// workers returns how many workers a convolution of so many tokens gets.
func (c *Conv) workers(asked, tokens int) int {
	const floatsPerWorker = 1 << 16
	return work.HeldWorkers(asked, float64(tokens)*float64(c.Channels())/floatsPerWorker)
}

// tap returns some channels of one tap, repeated so that it has the shape of another matrix.
func (c *Conv) tap(i, col int, like simd.Mat) simd.Mat {
	return c.taps.RowRange(i, 1).Columns(col, like.Cols).Repeat(like.Rows)
}

// sum sets sums to what goes into the activation, for the channels from col on. The window has
// the inputs of the same tokens, after the history of the first.
func (c *Conv) sum(sums, window simd.Mat, col int) {
	c.set.Product(sums, window.Top(sums.Rows), c.tap(0, col, sums))
	for i := 1; i < c.Taps(); i++ {
		c.set.AddProduct(sums, window.RowRange(i, sums.Rows), c.tap(i, col, sums))
	}
	if c.bias != nil {
		c.set.Add(sums, sums, simd.RowOf(c.bias[col:]).Repeat(sums.Rows))
	}
}

// Serve sets dst from x, both of shape [T,C], and dst may be x. The plan divides the tokens into
// sequences, and says where each reads and writes the pool of histories, which is [slots,W-1,C].
func (c *Conv) Serve(dst, x simd.View, histories *tensor.Tensor[float32], plan *route.Plan, workers int) {
	call := serveCall{Conv: c, dst: dst, x: x, plan: plan}
	operand.Bind(&call.histories, "history", histories)

	// Loading and storing a history costs about as much as this many tokens.
	const tokensPerHistory = 2
	workers = c.workers(workers, x.Rows+tokensPerHistory*plan.Sequences())
	serveCalls.Run((*serveCall).do, call, work.CeilDiv(c.Channels(), convCols), workers)
}

type serveCall struct {
	*Conv
	dst, x    simd.View
	histories operand.Operand
	plan      *route.Plan
}

type serveScratch struct{ initial, window, sums simd.Buffer }

var serveCalls work.Pool[serveCall, serveScratch]

// do takes a task's channels through every sequence.
func (c *serveCall) do(s *serveScratch, task int) {
	col := task * convCols
	cols := min(convCols, c.Channels()-col)
	past := c.past()

	// Every read sees the pool as it was, so all of them come first. The spare row gives the
	// matrix an address when histories are empty.
	initial := s.initial.Mat(c.plan.Sequences()*past+1, cols)
	for n := range c.plan.Sequences() {
		history := c.history(c.plan.Source(n), col, cols)
		history.Load(c.set, initial.RowRange(n*past, past), 0)
	}

	window := s.window.Mat(past+convRows, cols)
	var row int
	for n := range c.plan.Sequences() {
		c.set.Copy(window.Top(past), initial.RowRange(n*past, past))
		for piece := range c.plan.Pieces(n) {
			for done := 0; done < piece.Len; done += convRows {
				sums := s.sums.Mat(min(convRows, piece.Len-done), cols)
				c.advance(window, sums, row+done, col)
			}
			row += piece.Len
			history := c.history(piece.To, col, cols)
			history.Store(c.set, 0, window.Top(past))
		}
	}
}

// history returns some channels of a slot, or an absent view for pool.None.
func (c *serveCall) history(slot, col, cols int) simd.View {
	if slot == pool.None {
		return simd.View{}
	}
	return c.histories.Last(slot).Columns(col, cols)
}

// advance computes as many tokens, from row on, as sums has rows. The window starts with their
// history, and is left with that of the next token.
func (c *serveCall) advance(window, sums simd.Mat, row, col int) {
	past, tokens := c.past(), sums.Rows
	x := c.x.Columns(col, sums.Cols)
	x.Load(c.set, window.RowRange(past, tokens), row)
	c.sum(sums, window, col)
	c.activation.apply(c.set, sums, sums)
	dst := c.dst.Columns(col, sums.Cols)
	dst.Store(c.set, row, sums)
	c.set.Copy(window.Top(past), window.RowRange(tokens, past))
}
