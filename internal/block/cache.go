package block

import (
	"slices"

	"github.com/linattn/linattn/internal/attention"
	"github.com/linattn/linattn/internal/work"
	"github.com/linattn/linattn/pool"
)

// A cache has the part of each slot that grows: the number of its tokens, and their keys and
// values in every softmax layer.
//
// Those lie in pages, which any number of slots may share. A row of a page is written only once,
// and each slot reads only the rows of its own tokens. So the first sequence to continue from the
// last written row does so in place, and any other copies that one page. The garbage collector
// frees a page when no slot has it.
type cache struct {
	layouts []attention.Layout
	slots   []past
}

// A past is the tokens that a slot has seen.
type past struct {
	tokens int
	pages  []*page // none if the model has no softmax layer
}

type page struct {
	floats  []float32
	written int // rows
}

// pageFloats returns the size of a page that holds some layers.
func pageFloats(layouts []attention.Layout) int {
	var floats int
	for _, layout := range layouts {
		floats += layout.Floats()
	}
	return floats
}

// past returns a slot, or an empty past for [pool.None].
func (c *cache) past(slot int) *past {
	if slot == pool.None {
		return &noPast
	}
	return &c.slots[slot]
}

var noPast past

// set makes p the first so many tokens of another past.
func (p *past) set(source *past, tokens int) {
	pages := source.pages[:min(work.CeilDiv(tokens, attention.PageTokens), len(source.pages))]
	if len(pages) < len(p.pages) {
		clear(p.pages[len(pages):])
	}
	p.pages = append(p.pages[:0], pages...)
	p.tokens = tokens
}

// extend makes room for more tokens, in rows that no other past reads.
func (p *past) extend(tokens, pageFloats int) {
	end := p.tokens + tokens
	for pageFloats > 0 && p.tokens < end {
		row := p.tokens % attention.PageTokens
		last := len(p.pages) - 1
		if row == 0 {
			p.pages = append(p.pages, &page{floats: make([]float32, pageFloats)})
			last++
		} else if p.pages[last].written > row {
			p.pages[last] = &page{floats: slices.Clone(p.pages[last].floats)}
		}
		rows := min(attention.PageTokens-row, end-p.tokens)
		p.pages[last].written = row + rows
		p.tokens += rows
	}
	p.tokens = end
}

// appendFloats appends the memory of each page.
func (p *past) appendFloats(pages [][]float32) [][]float32 {
	for _, page := range p.pages {
		pages = append(pages, page.floats)
	}
	return pages
}

// A batchContext is what the softmax layers need to know about the past of a batch's tokens.
type batchContext struct {
	positions []int               // of each token, in its sequence
	requests  []attention.Request // for each sequence that has tokens
	pager     attention.Pager

	pasts []past      // of each sequence, with its new tokens
	pages [][]float32 // of all the requests
}

// advance gives the batch's tokens their positions and their rows in the cache, and moves the cache
// on by the batch's route. Each softmax layer then fills in its part of those rows.
func (x *batchContext) advance(c *cache, b *Batch) {
	x.pasts = work.Grown(x.pasts, len(b.Starts))
	x.positions = x.positions[:0]
	for n, from := range b.Route.From {
		source, past := c.past(from), &x.pasts[n]
		past.set(source, source.tokens)
		if b.length(n) == 0 {
			continue
		}
		past.extend(b.length(n), pageFloats(c.layouts))
		for position := source.tokens; position < past.tokens; position++ {
			x.positions = append(x.positions, position)
		}
		firstPage := len(x.pages)
		x.pages = past.appendFloats(x.pages)
		x.requests = append(x.requests, attention.Request{
			Pages:    x.pages[firstPage:],
			Length:   past.tokens,
			FirstRow: b.Offsets[n],
			Tokens:   b.length(n),
		})
	}

	// Every read sees the cache as it was, so the writes come last.
	for n, to := range b.Route.To {
		if to != pool.None {
			c.slots[to].set(&x.pasts[n], x.pasts[n].tokens)
		}
	}
	for _, s := range b.Route.Snapshots {
		past := &x.pasts[s.Sequence]
		c.slots[s.To].set(past, past.tokens-b.length(s.Sequence)+s.Tokens)
	}
}

// forget lets go of the batch's pages, so that a pass that waits for reuse keeps none alive.
func (x *batchContext) forget() {
	for n := range x.pasts {
		x.pasts[n].set(&noPast, 0)
	}
	clear(x.pages)
	clear(x.requests)
	x.pages, x.requests = x.pages[:0], x.requests[:0]
}
