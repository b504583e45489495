// Package graph has the operations that blocks are written in, for serving and for training.
//
// A block asks a [Loader] for everything that it owns: weights, under their names in the checkpoint, and
// room in each request's slot. It then computes its result as a few operations on a [Pass]. It does no
// arithmetic of its own, so the pass alone decides what is kept.
//
// Each operation has one file, with the method that loads its weights, its forward pass and its backward
// pass. The backward pass is recorded on a tape, which only a training pass has.
package graph

import (
	"context"
	"slices"

	"github.com/linattn/linattn/internal/attention"
	"github.com/linattn/linattn/internal/operand/route"
	"github.com/linattn/linattn/internal/rule"
	"github.com/linattn/linattn/internal/simd"
	"github.com/linattn/linattn/internal/slots"
	"github.com/linattn/linattn/internal/work"
	"github.com/linattn/linattn/pool"
)

// A Block computes an output for each token. It never changes, so any number of passes may share it.
type Block interface {
	Forward(p *Pass, x Value) Value
}

// A Pass is the forward pass of one batch. The zero value is ready to start, and reusing one for
// serving allocates nothing.
type Pass struct {
	ctx     context.Context
	options rule.Options
	memory  Memory
	tape    *tape // or nil, if no backward pass will follow
	err     error

	batch     *slots.Batch
	pool      *slots.Pool
	plan      route.Plan // of the batch's route
	placement slots.Placement

	buffers []simd.LargeBuffer // of the values
	used    int                // of the buffers
	carried []kept             // by the index of a Carry

	operator rule.Call
	pager    attention.Pager
	router   router
}

// Start begins to serve a batch from a pool, and ends the life of every earlier value. The batch
// must come from a [slots.Call], and the options must have Kernels.
func (p *Pass) Start(ctx context.Context, b *slots.Batch, pool *slots.Pool, opt rule.Options) {
	p.ctx, p.options = ctx, opt
	p.memory = reuse
	p.batch, p.pool = b, pool
	p.err = nil
	p.used = 0
	if err := p.plan.Make(b.Route, pool.Count(), len(b.Starts), b.Length); err != nil {
		panic(err) // The call has checked the route that the batch was made from.
	}
	p.placement.Advance(pool, b)
}

// startAlone starts a pass whose sequences have no past and leave no state.
func (p *Pass) startAlone(ctx context.Context, offsets []int, layout *slots.Layout, opt rule.Options) {
	sequences := len(offsets) - 1
	nowhere := slices.Repeat([]int{pool.None}, sequences)
	b := &slots.Batch{Offsets: offsets, Starts: offsets[:sequences], Route: pool.Route{From: nowhere, To: nowhere}}
	p.Start(ctx, b, slots.NewPool(layout, slots.Format{}, 0), opt)
}

// End lets go of the caller's memory, which a pass that waits for reuse must not keep alive.
func (p *Pass) End() {
	p.ctx, p.pool = nil, nil
	p.placement.Forget()
	p.operator.Problem = rule.Problem{}
}

// Err returns the first error, so that a block can read straight down. It is the context's, or
// [slots.ErrOverflow] if an operator met a gate that is NaN. Later values are then meaningless.
func (p *Pass) Err() error { return p.err }

// proceeds reports whether the pass has neither failed nor been cancelled.
func (p *Pass) proceeds() bool {
	if p.err == nil {
		p.err = p.ctx.Err()
	}
	return p.err == nil
}

// Run returns a model's stream of tokens after one of its blocks, whose output is as wide as its input.
// The old stream must not be used again. A pass that has failed or been cancelled skips the block.
func (p *Pass) Run(b Block, stream Value) Value {
	if !p.proceeds() {
		return stream
	}
	return p.memory(p, b, stream)
}

// A Memory is a way to run a block, which decides what is kept of the block's values.
type Memory func(p *Pass, b Block, stream Value) Value

// reuse is the Memory of serving. It keeps only the stream, so the next block takes the same buffers.
func reuse(p *Pass, b Block, stream Value) Value {
	used := p.used
	p.copy(stream, b.Forward(p, stream))
	p.used = used
	return stream
}

// New returns a value of unspecified content, with a row for each token of the batch.
func (p *Pass) New(cols int) Value { return p.newValue(p.batch.Tokens(), cols) }

// newFor returns a value of unspecified content, with as many rows as x.
func (p *Pass) newFor(x Value, cols int) Value { return p.newValue(x.Mat.Rows, cols) }

// resultFor returns room for a result of the shape of x. That is x's own memory if nothing will read it again.
func (p *Pass) resultFor(x Value) Value {
	if x.isLastUse && p.tape == nil {
		return Value{Mat: x.Mat}
	}
	return p.newFor(x, x.Mat.Cols)
}

func (p *Pass) newValue(rows, cols int) Value {
	p.buffers = work.Grown(p.buffers, p.used+1)
	buffer := &p.buffers[p.used]
	p.used++
	// Even a value with no rows needs an address for each column.
	return Value{Mat: buffer.Mat(max(rows, 1), cols).Top(rows)}
}
