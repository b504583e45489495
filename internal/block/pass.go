package block

import (
	"github.com/linattn/linattn/internal/operand/route"
	"github.com/linattn/linattn/internal/rule"
	"github.com/linattn/linattn/internal/simd"
	"github.com/linattn/linattn/internal/work"
	"github.com/linattn/linattn/internal/work/rowwise"
)

// A Pass runs the steps of blocks on one batch. The zero value is ready for [Pass.Start], and
// reusing one allocates nothing.
//
// A step that says it consumes a value may put its result in that value's memory, so a block
// must not use the value again.
type Pass struct {
	batch   *Batch
	plan    route.Plan // of the batch's route
	options rule.Options
	err     error

	buffers []simd.LargeBuffer
	used    int // of the buffers

	operator rule.Call
	context  batchContext // only in a whole model
	experts  expertsCall
	tape     *tape // only in training
}

// Start begins a batch on pools of so many slots, and ends the life of every earlier value.
// The batch must come from a [Scheduler] or from [Stretch.Batches], and the options must have Kernels.
func (p *Pass) Start(b *Batch, slots int, opt rule.Options) {
	p.batch, p.options = b, opt
	p.err = nil
	p.used = 0
	if err := p.plan.Make(b.Route, slots, len(b.Starts), b.length); err != nil {
		panic(err) // the scheduler has checked the route that the batch was made from
	}
}

// Err returns the first error of an operator, so that a block can read straight down. Only a
// gate or β that is NaN can cause one. Later values are then meaningless, and states have moved on.
func (p *Pass) Err() error { return p.err }

// New returns a value of unspecified content, with a row for each token of the batch.
func (p *Pass) New(cols int) Value { return p.newValue(p.batch.Tokens(), cols) }

// newFor returns a value of unspecified content, with as many rows as x.
func (p *Pass) newFor(x Value, cols int) Value { return p.newValue(x.Mat.Rows, cols) }

func (p *Pass) newValue(rows, cols int) Value {
	p.buffers = work.Grown(p.buffers, p.used+1)
	buffer := &p.buffers[p.used]
	p.used++
	// Even a value with no rows needs an address for each column.
	return Value{Mat: buffer.Mat(max(rows, 1), cols).Top(rows)}
}

// A mark is a moment in the life of a pass.
type mark int

func (p *Pass) mark() mark { return mark(p.used) }

// release ends the life of the values that were made since a mark, so that later ones take
// their memory. A tape needs them all again.
func (p *Pass) release(m mark) {
	if p.tape == nil {
		p.used = int(m)
	}
}

// byRows sets dst by a kernel of one value or two, and returns it.
func (p *Pass) byRows(k rowwise.Kernel, dst, x, y Value) Value {
	if p.tape != nil {
		return p.recordByRows(k, dst, x, y)
	}
	rowwise.Run(p.options.Kernels, k, dst.view(), x.view(), y.view(), p.options.Workers)
	return dst
}
