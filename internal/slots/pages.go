package slots

import (
	"github.com/linattn/linattn/internal/attention"
	"github.com/linattn/linattn/internal/work"
	"github.com/linattn/linattn/pool"
)

// A past is the part of a slot that grows: the number of its tokens, and their keys and values in
// every softmax layer.
//
// Those lie in pages, which any number of slots may share. A row of a page is written only once,
// and each slot reads only the rows of its own tokens. So the first sequence to continue from the
// last written row does so in place, and any other copies that one page. A page goes back to its
// store when no past has it.
type past struct {
	tokens int
	pages  []*page // none if the model has no softmax layer
}

// PageFloats returns the size of a page, which holds some tokens of all the caches.
func (l *Layout) PageFloats() (floats int) {
	for _, cache := range l.Caches {
		floats += cache.Floats()
	}
	return floats
}

// past returns that of a slot, or an empty one for [pool.None].
func (p *Pool) past(slot int) *past {
	if slot == pool.None {
		return &noPast
	}
	return &p.pasts[slot]
}

var noPast past

// set makes p the first so many tokens of another past.
func (p *past) set(source *past, tokens int) {
	pages := source.pages[:min(work.CeilDiv(tokens, attention.PageTokens), len(source.pages))]
	for _, page := range pages {
		page.holders++
	}
	for _, page := range p.pages {
		page.release()
	}
	if len(pages) < len(p.pages) {
		clear(p.pages[len(pages):])
	}
	p.pages = append(p.pages[:0], pages...)
	p.tokens = tokens
}

// extend makes room for more tokens, in rows that no other past reads.
func (p *past) extend(tokens int, s *store) {
	end := p.tokens + tokens
	for s.pageFloats > 0 && p.tokens < end {
		row := p.tokens % attention.PageTokens
		last := len(p.pages) - 1
		if row == 0 {
			p.pages = append(p.pages, s.newPage())
			last++
		} else if p.pages[last].written > row {
			shared := p.pages[last]
			p.pages[last] = s.newPage()
			copy(p.pages[last].floats, shared.floats)
			shared.release()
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

// A Placement says where the tokens of a batch lie in their sequences. The zero value is ready.
type Placement struct {
	Positions []int               // of each token
	Requests  []attention.Request // for each sequence that has tokens

	pasts []past      // of each sequence, with its new tokens
	pages [][]float32 // of all the requests
}

// Advance gives a batch's tokens their positions and their rows in the pages, and moves the pool's pasts
// on by the batch's route. Each softmax layer then fills in its part of those rows.
func (x *Placement) Advance(p *Pool, b *Batch) {
	x.pasts = work.Grown(x.pasts, len(b.Starts))
	x.Positions = x.Positions[:0]
	for n, from := range b.Route.From {
		source, past := p.past(from), &x.pasts[n]
		past.set(source, source.tokens)
		if b.Length(n) == 0 {
			continue
		}
		past.extend(b.Length(n), p.store)
		for position := source.tokens; position < past.tokens; position++ {
			x.Positions = append(x.Positions, position)
		}
		firstPage := len(x.pages)
		x.pages = past.appendFloats(x.pages)
		x.Requests = append(x.Requests, attention.Request{
			Pages:    x.pages[firstPage:],
			Length:   past.tokens,
			FirstRow: b.Offsets[n],
			Tokens:   b.Length(n),
		})
	}

	// Every read sees the pool as it was, so the writes come last.
	for n, to := range b.Route.To {
		if to != pool.None {
			p.pasts[to].set(&x.pasts[n], x.pasts[n].tokens)
		}
	}
	for _, s := range b.Route.Snapshots {
		past := &x.pasts[s.Sequence]
		p.pasts[s.To].set(past, past.tokens-b.Length(s.Sequence)+s.Tokens)
	}
}

// Forget lets go of the batch's pages, so that a placement that waits for reuse keeps none alive.
func (x *Placement) Forget() {
	for n := range x.pasts {
		x.pasts[n].set(&noPast, 0)
	}
	clear(x.pages)
	clear(x.Requests)
	x.pages, x.Requests = x.pages[:0], x.Requests[:0]
}
