package model

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/linattn/linattn/internal/graph"
	"github.com/linattn/linattn/internal/neural"
	"github.com/linattn/linattn/internal/simd"
	"github.com/linattn/linattn/internal/slots"
	"github.com/linattn/linattn/internal/work"
	"github.com/linattn/linattn/pool"
)

// batchTokens bounds the scratch, and the time until a cancelled call returns. It is enough tokens
// that reading the weights once for each batch costs little.
const batchTokens = 256

// A call is one call of a model in progress, and the memory that later ones reuse.
type call struct {
	request
	slots slots.Call
	pass  graph.Pass

	offsets []int // of the sequences, among all the tokens

	ids    []int // the tokens of the batch
	rows   []int // the batch's rows whose results are asked for
	places []int // their rows in the output

	scratch simd.Buffer // of the output
}

// A request is the arguments of a call.
type request struct {
	output
	model  *Model
	tokens [][]int
}

var calls = sync.Pool{New: func() any { return new(call) }}

func (m *Model) serve(ctx context.Context, out output, tokens [][]int, states *States, route pool.Route) error {
	if ctx == nil {
		return errors.New("the context is nil")
	}
	if err := m.checkStates(states); err != nil {
		return err
	}
	c := calls.Get().(*call)
	c.request = request{output: out, model: m, tokens: tokens}
	work.Hold()
	defer work.Release()
	err := c.serve(ctx, states.pool, route)
	c.request = request{} // A call that waits for reuse must not keep the caller's memory alive.
	calls.Put(c)
	return err
}

func (c *call) serve(ctx context.Context, p *slots.Pool, route pool.Route) error {
	if err := c.plan(p, route); err != nil {
		return err
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	w := slots.Work{Job: c, Pool: p, BatchTokens: c.model.batchTokens}
	w.MayOverflow = c.model.loaded.MayOverflow || c.slots.StartsLarge(p)
	if c.isLong() {
		w.Progress, _ = ctx.Value(progressKey{}).(Progress)
	}
	err := c.slots.Run(ctx, w)
	if errors.Is(err, slots.ErrOverflow) {
		return fmt.Errorf("the weights are too large for these tokens: %w", err)
	}
	if err == nil && c.finish != nil {
		c.finish(c)
	}
	return err
}

// plan checks the request.
func (c *call) plan(p *slots.Pool, route pool.Route) error {
	var total int
	c.offsets = append(c.offsets[:0], 0)
	for _, sequence := range c.tokens {
		total += len(sequence)
		c.offsets = append(c.offsets, total)
	}
	if err := c.slots.Plan(total, c.offsets, route, p.Count()); err != nil {
		return err
	}
	for n, sequence := range c.tokens {
		if err := c.model.checkSequence(sequence, p.Tokens(route.From[n])); err != nil {
			return &pool.SequenceError{Sequence: n, Err: err}
		}
	}
	return nil
}

// isLong reports whether the call needs several batches, and is more than steps.
func (c *call) isLong() bool {
	isPrefill := func(sequence []int) bool { return len(sequence) > 1 }
	return c.slots.Tokens() > c.model.batchTokens && slices.ContainsFunc(c.tokens, isPrefill)
}

// RunBatch implements [slots.Job].
func (c *call) RunBatch(ctx context.Context, b *slots.Batch, p *slots.Pool) error {
	m := c.model
	c.listRows(b)
	c.pass.Start(ctx, b, p, m.options)
	defer c.pass.End()
	x := m.loaded.Forward(&c.pass, c.ids, c.rows)
	if err := c.pass.Err(); err != nil {
		return err
	}
	if !c.isHidden {
		x = m.loaded.HeadInput(&c.pass, x)
	}
	norm, notFinite := neural.Gauge(m.options.Kernels, simd.AsView(x.Mat))
	if notFinite != nil || m.loaded.HeadOverflows(norm) {
		return slots.ErrOverflow
	}
	return c.writeRuns(ctx, c.write, x.Mat)
}

// listRows finds the tokens of a batch, and the rows whose results are asked for.
func (c *call) listRows(b *slots.Batch) {
	c.ids = c.ids[:0]
	c.rows, c.places = c.rows[:0], c.places[:0]
	for i, start := range b.Starts {
		for token := start; token < start+b.Length(i); token++ {
			n, isLast := slices.BinarySearch(c.offsets[1:], token+1) // the first sequence that ends after it
			toEnd := c.offsets[n+1] - token
			switch {
			case c.wants == everyToken:
				c.want(token)
			case c.wants == lastTokens && isLast:
				c.want(n)
			case c.wants == tailTokens && toEnd <= c.tails[n]:
				c.want(c.tailEnds[n] - toEnd)
			}
			c.ids = append(c.ids, c.tokens[n][token-c.offsets[n]])
		}
	}
}

// want asks for the result of the batch's next row, in some row of the output.
func (c *call) want(place int) {
	c.rows = append(c.rows, len(c.ids))
	c.places = append(c.places, place)
}
