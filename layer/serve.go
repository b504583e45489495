package layer

import (
	"cmp"
	"fmt"
	"iter"
	"sync"

	"github.com/linattn/linattn/gla"
	"github.com/linattn/linattn/internal/block"
	"github.com/linattn/linattn/internal/operand"
	"github.com/linattn/linattn/internal/rule"
	"github.com/linattn/linattn/internal/simd"
	"github.com/linattn/linattn/pool"
	"github.com/linattn/linattn/tensor"
)

// batchTokens bounds the scratch. It is enough tokens that reading the weights and waking the
// workers once for each batch costs little.
const batchTokens = 1024

// Serve sets y from x, and updates the states as the route says. x and y are [T,hidden],
// and may share memory. offsets packs the sequences along T, as in [gla.Inputs], or is
// nil for one.
//
// Serve works on 1,024 tokens at a time, so its scratch does not grow with T, unless x and y
// overlap without being the same view. A longer sequence has the bits of separate calls of that
// many tokens, whatever the other sequences are. A warm step allocates nothing on one worker.
//
// After an error nothing has been written. If x has a NaN or an Inf, or is so large that a
// result would overflow, the error is a [pool.SequenceError] that wraps [gla.ErrGate].
func (l *Layer) Serve(
	y, x *tensor.Tensor[float32], offsets []int, states *States, route pool.Route, opt gla.Options,
) error {
	if !l.isLoaded() {
		return named(errNotLoaded)
	}
	var out, in operand.Operand
	operand.Bind(&out, "y", y)
	operand.Bind(&in, "x", x)
	tokens := in.Dim(0)
	options := rule.Options{ChunkSize: opt.ChunkSize, Workers: opt.Workers, Kernels: l.kernels}
	err := cmp.Or(
		in.Require("[T hidden]", operand.Any, l.shape.Hidden),
		out.Require("[T hidden]", tokens, l.shape.Hidden),
		l.checkStates(states),
		options.Check(),
	)
	if err != nil {
		return named(err)
	}
	if tokens > l.batchTokens && !out.SameView(&in) && out.Apart(&in) != nil {
		// One batch's output could overwrite the input of a later one.
		operand.Bind(&in, "x", tensor.Convert[float32](x))
	}

	c := callsFor(tokens).Get().(*call)
	defer callsFor(tokens).Put(c)
	c.arguments = arguments{layer: l, y: out.Last(0), x: in.Last(0), states: states, options: options}
	err = c.serve(tokens, offsets, route)
	c.arguments = arguments{} // a call that waits for reuse must not keep the caller's memory alive
	return named(err)
}

func (l *Layer) checkStates(states *States) error {
	if !states.isMade() || states.pool.Shape() != l.shape {
		return fmt.Errorf("%w: the states are not from NewStates of a layer like this one", gla.ErrShape)
	}
	return nil
}

// Forward returns the output for one sequence x, of shape [T,hidden], from a state of zeros.
func (l *Layer) Forward(x *tensor.Tensor[float32], opt gla.Options) (*tensor.Tensor[float32], error) {
	var y *tensor.Tensor[float32]
	if x != nil {
		y = tensor.New[float32](x.Shape()...)
	}
	none := []int{pool.None}
	if err := l.Serve(y, x, nil, l.NewStates(0), pool.Route{From: none, To: none}, opt); err != nil {
		return nil, err
	}
	return y, nil
}

// A call is one Serve in progress, and the memory that later ones reuse.
type call struct {
	arguments
	scheduler block.Scheduler
	pass      block.Pass
	gauge     block.Gauge
}

type arguments struct {
	layer   *Layer
	y, x    simd.View
	states  *States
	options rule.Options
}

// Short calls have their own pool, so that a run of steps does not keep a prompt's scratch
// from the garbage collector.
var (
	shortCalls = sync.Pool{New: func() any { return new(call) }}
	longCalls  = sync.Pool{New: shortCalls.New}
)

func callsFor(tokens int) *sync.Pool {
	const short = 64
	if tokens <= short {
		return &shortCalls
	}
	return &longCalls
}

func (c *call) serve(tokens int, offsets []int, route pool.Route) error {
	if err := c.scheduler.Plan(tokens, offsets, route, c.states.pool.Slots()); err != nil {
		return err
	}
	allSafe := true
	for n := range c.scheduler.Sequences() {
		sequence := c.scheduler.Sequence(n)
		if c.isSafe(sequence) {
			continue
		}
		allSafe = false
		if err := c.screen(sequence); err != nil {
			return &pool.SequenceError{Sequence: n, Err: err}
		}
	}

	// Nothing can fail from here on.
	err := c.scheduler.Run(c, c.layer.batchTokens)
	for slot := range writtenSlots(route) {
		c.states.large[slot] = !allSafe && c.states.pool.IsLarge(slot)
	}
	return err
}

// writtenSlots yields each slot that a route writes.
func writtenSlots(route pool.Route) iter.Seq[int] {
	return func(yield func(int) bool) {
		for _, slot := range route.To {
			if slot != pool.None && !yield(slot) {
				return
			}
		}
		for _, snapshot := range route.Snapshots {
			if !yield(snapshot.To) {
				return
			}
		}
	}
}

// Run implements [block.Runner].
func (c *call) Run(b *block.Batch) error {
	y, err := c.mix(b, c.states.pool)
	if err != nil {
		return err
	}
	c.store(b, y)
	return nil
}

// RunAside implements [block.Runner].
func (c *call) RunAside(s block.Stretch) error {
	fork := c.states.pool.Fork(s.From)
	for b := range s.Batches(c.layer.batchTokens) {
		y, err := c.mix(b, fork)
		if err != nil {
			return err
		}
		c.store(b, y)
	}
	return nil
}

// mix runs the mixer on a batch's rows of x. The result is valid until the next batch.
func (c *call) mix(b *block.Batch, states *block.States) (simd.Mat, error) {
	c.pass.Start(b, states.Slots(), c.options)
	x := c.pass.New(c.layer.shape.Hidden)
	for start, rows := range b.Rows(x.Mat) {
		c.x.Load(c.layer.kernels, rows, start)
	}
	y := c.layer.mixer.Forward(&c.pass, x, states)
	return y.Mat, c.pass.Err()
}

// store copies a batch's result to its rows of y.
func (c *call) store(b *block.Batch, y simd.Mat) {
	for start, rows := range b.Rows(y) {
		c.y.Store(c.layer.kernels, start, rows)
	}
}
