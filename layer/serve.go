package layer

import (
	"cmp"
	"context"
	"fmt"
	"sync"

	"github.com/linattn/linattn/gla"
	"github.com/linattn/linattn/internal/graph"
	"github.com/linattn/linattn/internal/neural"
	"github.com/linattn/linattn/internal/operand"
	"github.com/linattn/linattn/internal/rule"
	"github.com/linattn/linattn/internal/simd"
	"github.com/linattn/linattn/internal/slots"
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
// overlap without being the same view, or x is huge. A longer sequence has the bits of separate calls
// of that many tokens, whatever the other sequences are.
// A warm step allocates nothing on one worker.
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
		in.Require("[T hidden]", operand.Any, l.Hidden()),
		out.Require("[T hidden]", tokens, l.Hidden()),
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
	c.arguments = arguments{layer: l, y: out.Last(0), x: in.Last(0), pool: states.pool, options: options}
	err = c.serve(tokens, offsets, route)
	c.arguments = arguments{} // a call that waits for reuse must not keep the caller's memory alive
	return named(err)
}

func (l *Layer) checkStates(states *States) error {
	if !states.slots().Fits(&l.mixer.Layout) {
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
	slots slots.Call
	pass  graph.Pass
}

type arguments struct {
	layer   *Layer
	y, x    simd.View
	pool    *slots.Pool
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
	if err := c.slots.Plan(tokens, offsets, route, c.pool.Count()); err != nil {
		return err
	}
	w := slots.Work{Job: c, Pool: c.pool, BatchTokens: c.layer.batchTokens}
	norm, notFinite := neural.Gauge(c.layer.kernels, c.x)
	w.MayOverflow = notFinite != nil || norm > c.layer.mixer.SafeNorm || c.slots.StartsLarge(c.pool)
	if w.MayOverflow {
		return c.runGuarded(w)
	}
	return c.slots.Run(context.Background(), w)
}

// RunBatch implements [slots.Job].
func (c *call) RunBatch(ctx context.Context, b *slots.Batch, p *slots.Pool) error {
	c.pass.Start(ctx, b, p, c.options)
	defer c.pass.End()
	x := c.pass.New(c.layer.Hidden())
	for start, rows := range b.Rows(x.Mat) {
		c.x.Load(c.layer.kernels, rows, start)
	}
	y := c.layer.mixer.Forward(&c.pass, x).Mat
	if err := c.pass.Err(); err != nil {
		return err
	}
	if _, notFinite := neural.Gauge(c.layer.kernels, simd.AsView(y)); notFinite != nil {
		return slots.ErrOverflow
	}
	for start, rows := range b.Rows(y) {
		c.y.Store(c.layer.kernels, start, rows)
	}
	return nil
}
