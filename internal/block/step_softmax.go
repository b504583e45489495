package block

import "github.com/linattn/linattn/internal/attention"

// A Softmax is causal softmax attention, and its place in the pages of a model's cache.
type Softmax struct {
	layout attention.Layout
	scale  float64
}

// Softmax returns attention to so many heads of keys and values, with a scale for its scores.
func (l Loader) Softmax(heads, width int, scale float64) *Softmax {
	layout := attention.Layout{Heads: heads, KeyWidth: width, ValueWidth: width, Start: pageFloats(l.layouts)}
	l.layouts = append(l.layouts, layout)
	return &Softmax{layout: layout, scale: scale}
}

// AttendToAll returns each query's attention to the keys up to its own, and adds the new keys and
// values to the cache. Each value has its heads side by side.
func (p *Pass) AttendToAll(s *Softmax, q, k, v Value) Value {
	o := p.newFor(q, q.Mat.Cols)
	if p.tape != nil {
		return p.recordAttendToAll(s, o, q, k, v)
	}
	requests := p.context.requests
	for _, r := range requests {
		keys, values := k.Mat.RowRange(r.FirstRow, r.Tokens), v.Mat.RowRange(r.FirstRow, r.Tokens)
		s.layout.Write(p.options.Kernels, r.Pages, r.Length-r.Tokens, keys, values)
	}
	batch := attention.Batch{Layout: s.layout, Requests: requests, Q: q.Mat, O: o.Mat, Scale: s.scale}
	p.context.pager.Attend(batch, p.options.Kernels, p.options.Workers)
	return o
}
