package graph

import (
	// This declares the rule whose backward pass is that of softmax attention.
	_ "github.com/linattn/linattn/softmax"

	"github.com/linattn/linattn/internal/attention"
	"github.com/linattn/linattn/internal/neural"
	"github.com/linattn/linattn/internal/rule"
)

var softmaxRule = rule.Named("softmax")

// A Cache is causal softmax attention, with its keys and values in the pages of each request's slot.
type Cache struct {
	operator Operator
	layout   attention.Layout
}

// Cache adds so many heads of keys and values to every request's slot. They take 16 bits at every
// precision but Float32. The scale multiplies the scores.
func (l Loader) Cache(heads, keyWidth, valueWidth int, scale float64) *Cache {
	slot := &l.inventory.Layout
	c := &Cache{
		operator: Operator{Rule: softmaxRule, Heads: heads, KeyWidth: keyWidth, ValueWidth: valueWidth, Scale: scale},
		layout:   attention.Layout{Heads: heads, KeyWidth: keyWidth, ValueWidth: valueWidth, Start: slot.PageFloats()},
	}
	c.layout.IsFloat16 = l.options.Precision != neural.Float32
	slot.Caches = append(slot.Caches, c.layout)
	l.summary.NeedsEveryToken = true
	l.inventory.HasPositions = true
	return c
}

// Attend returns each query's attention to the keys up to its own, and adds the new keys and values to
// the cache. Each value has its heads side by side, and several heads of q may share one of k and v.
func (p *Pass) Attend(c *Cache, q, k, v Value) Value {
	if p.tape != nil {
		return p.recordOperator(&c.operator, Operands{Q: q, K: k, V: v})
	}
	o := p.newFor(q, q.Mat.Cols/c.layout.KeyWidth*c.layout.ValueWidth)
	requests := p.placement.Requests
	for _, r := range requests {
		keys, values := k.Mat.RowRange(r.FirstRow, r.Tokens), v.Mat.RowRange(r.FirstRow, r.Tokens)
		c.layout.Write(p.options.Kernels, r.Pages, r.Length-r.Tokens, keys, values)
	}
	batch := attention.Batch{Layout: c.layout, Requests: requests, Q: q.Mat, O: o.Mat, Scale: c.operator.Scale}
	p.pager.Attend(batch, p.options.Kernels, p.options.Workers)
	return o
}
