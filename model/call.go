package model

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/linattn/linattn/internal/block"
	"github.com/linattn/linattn/internal/simd"
	"github.com/linattn/linattn/internal/work"
	"github.com/linattn/linattn/pool"
)

// batchTokens bounds the scratch, and the time until a cancelled call returns. It is enough tokens
// that reading the weights once for each batch costs little.
const batchTokens = 256

// A request is the arguments of one call. At most one of its views of logits is present.
type request struct {
	lastLogits simd.View // a row for each sequence
	allLogits  simd.View // a row for each token
	tokens     [][]int
	route      pool.Route
}

// A call is one request in progress, and the memory that later ones reuse.
type call struct {
	arguments
	scheduler block.Scheduler
	pass      block.Pass
	gauge     block.Gauge

	offsets []int // of the sequences, among all the tokens

	ids    []int       // the tokens of the batch
	wanted []int       // the batch's rows whose logits are asked for
	places []int       // their rows among the logits
	last   simd.Buffer // what the head takes, for the last token of each sequence
}

type arguments struct {
	request
	model *Model
	slots *block.Slots

	ctx      context.Context // never done, if the call is short
	progress Progress        // or nil
	done     int             // tokens
}

var calls = sync.Pool{New: func() any { return new(call) }}

func (m *Model) serve(ctx context.Context, r request, states *States) error {
	if err := m.checkStates(states); err != nil {
		return err
	}
	c := calls.Get().(*call)
	c.arguments = arguments{request: r, model: m, slots: states.slots, ctx: context.Background()}
	work.Hold()
	defer work.Release()
	err := c.serve(ctx)
	c.arguments = arguments{} // a call that waits for reuse must not keep the caller's memory alive
	calls.Put(c)
	return err
}

func (c *call) serve(ctx context.Context) error {
	if err := c.plan(); err != nil {
		return err
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	if c.isLong() {
		c.ctx = ctx
		c.progress, _ = ctx.Value(progressKey{}).(Progress)
	}
	canFail := c.ctx.Done() != nil || c.model.blocks.MayOverflow
	if !canFail {
		return c.run()
	}

	backup := backUp(c.slots, c.route)
	err := c.run()
	if err != nil {
		backup.restore()
	}
	return err
}

// plan checks the request.
func (c *call) plan() error {
	c.offsets = append(c.offsets[:0], 0)
	for _, sequence := range c.tokens {
		c.offsets = append(c.offsets, c.total()+len(sequence))
	}
	if err := c.scheduler.Plan(c.total(), c.offsets, c.route, c.slots.Count()); err != nil {
		return err
	}
	for n, sequence := range c.tokens {
		if err := c.model.checkSequence(sequence, c.slots.Tokens(c.route.From[n])); err != nil {
			return &pool.SequenceError{Sequence: n, Err: err}
		}
	}
	return nil
}

// total returns the number of tokens in the call.
func (c *call) total() int { return c.offsets[len(c.offsets)-1] }

// isLong reports whether the call needs several batches, and is more than steps.
func (c *call) isLong() bool {
	isPrefill := func(sequence []int) bool { return len(sequence) > 1 }
	return c.total() > c.model.batchTokens && slices.ContainsFunc(c.tokens, isPrefill)
}

func (c *call) run() error {
	if err := c.scheduler.Run(c, c.model.batchTokens); err != nil {
		return err
	}
	if c.lastLogits.Absent() {
		return nil
	}
	// The head's weights are read once for all the sequences, whichever batches they ended in.
	c.places = c.places[:0]
	last := c.lastRows()
	for n, sequence := range c.tokens {
		if len(sequence) > 0 {
			copy(last.Row(len(c.places)), last.Row(n))
			c.places = append(c.places, n)
		}
	}
	return c.writeLogits(c.lastLogits, last)
}

func (c *call) lastRows() simd.Mat { return c.last.Mat(len(c.tokens), c.model.settings.Hidden) }

// Run implements [block.Runner].
func (c *call) Run(b *block.Batch) error { return c.runOn(c.slots, b) }

// RunAside implements [block.Runner].
func (c *call) RunAside(s block.Stretch) error {
	fork := c.slots.Fork(s.From)
	for b := range s.Batches(c.model.batchTokens) {
		if err := c.runOn(fork, b); err != nil {
			return err
		}
	}
	return nil
}

var errOverflow = errors.New("the weights are so large that these tokens overflow float32")

// runOn runs a batch on a pool.
func (c *call) runOn(slots *block.Slots, b *block.Batch) error {
	c.listRows(b)
	c.pass.Start(b, slots.Count(), c.model.options)
	x, err := c.model.blocks.Serve(c.ctx, &c.pass, c.ids, c.wanted, slots)
	if c.pass.Err() != nil {
		return errOverflow // nothing else makes a gate NaN
	}
	if err != nil {
		return err
	}
	if c.model.blocks.MayOverflow {
		if _, found := c.gauge.FindNotFinite(c.model.options.Kernels, simd.AsView(x.Mat)); found {
			return errOverflow
		}
	}

	if c.allLogits.Absent() {
		for i, n := range c.places {
			copy(c.lastRows().Row(n), x.Mat.Row(i))
		}
	} else if err := c.writeLogits(c.allLogits, x.Mat); err != nil {
		return err
	}
	c.done += b.Tokens()
	if c.progress != nil {
		c.progress(int64(c.done), int64(c.total()))
	}
	return nil
}

// listRows finds the tokens of a batch, and the rows whose logits are asked for.
func (c *call) listRows(b *block.Batch) {
	c.ids = c.ids[:0]
	c.wanted, c.places = c.wanted[:0], c.places[:0]
	for i, start := range b.Starts {
		for token := start; token < start+b.Offsets[i+1]-b.Offsets[i]; token++ {
			n, isLast := slices.BinarySearch(c.offsets[1:], token+1) // the first sequence that ends after it
			row := len(c.ids)
			c.ids = append(c.ids, c.tokens[n][token-c.offsets[n]])
			switch {
			case !c.allLogits.Absent():
				c.want(row, token)
			case !c.lastLogits.Absent() && isLast:
				c.want(row, n)
			}
		}
	}
}

// want asks for the logits of a row of the batch, in a row of the caller's tensor.
func (c *call) want(row, place int) {
	c.wanted = append(c.wanted, row)
	c.places = append(c.places, place)
}

// writeLogits sets the rows of the logits that are listed in places, from the rows of x. Each run of
// neighbours is one product.
func (c *call) writeLogits(logits simd.View, x simd.Mat) error {
	longestRun := len(c.places)
	if c.ctx.Done() != nil {
		// With a large vocabulary, the head costs as much on so many tokens as a layer on a batch.
		longestRun = 32
	}
	for first := 0; first < len(c.places); {
		if err := c.ctx.Err(); err != nil {
			return err
		}
		rows := 1
		for rows < min(longestRun, len(c.places)-first) && c.places[first+rows] == c.places[first]+rows {
			rows++
		}
		dst := logits.RowRange(c.places[first], rows)
		c.model.blocks.Logits(dst, x.RowRange(first, rows), c.model.options.Workers)
		first += rows
	}
	return nil
}
