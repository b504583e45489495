package slots

import (
	"sync"

	"github.com/linattn/linattn/internal/attention"
	"github.com/linattn/linattn/internal/work"
)

// A store counts the pages and the forks of one pool. Those that are released wait there to be reused,
// until the garbage collector takes them. Without that, a busy server's garbage would grow as large as its heap.
type store struct {
	pageFloats           int
	pages, forks         int // that are in use
	idlePages, idleForks sync.Pool

	census int // how often the pages of the slots have been counted
}

// A page has the keys and values of some consecutive tokens, for every softmax layer.
type page struct {
	floats  []float32
	written int // rows

	store   *store
	holders int // the pasts that have it
	census  int // the store's last one that counted it
}

// newPage returns a page of zeros, with one holder.
func (s *store) newPage() *page {
	p, isReused := s.idlePages.Get().(*page)
	if isReused {
		clear(p.floats)
	} else {
		p = &page{floats: make([]float32, s.pageFloats), store: s}
	}
	p.holders = 1
	s.pages++
	return p
}

func (p *page) release() {
	p.holders--
	if p.holders == 0 {
		p.store.pages--
		p.store.idlePages.Put(p)
	}
}

// SlotBytes returns the memory of a slot that has seen so many tokens, and shares none of them.
func (l *Layout) SlotBytes(tokens int) int64 {
	return l.bytes(1, work.CeilDiv(tokens, attention.PageTokens))
}

func (l *Layout) bytes(slots, pages int) int64 {
	return int64(slots)*int64(l.StateBytes()) + int64(pages)*int64(l.PageFloats())*float32Size
}

// Bytes returns the memory of the pool's slots, and what its forks take beyond that.
func (p *Pool) Bytes() (ofSlots, ofForks int64) {
	s := p.store
	s.census++
	var pages int
	for _, past := range p.pasts {
		for _, page := range past.pages {
			if page.census != s.census {
				page.census = s.census
				pages++
			}
		}
	}
	return p.layout.bytes(p.Count(), pages), p.layout.bytes(s.forks, s.pages-pages)
}

// OwnBytes returns the memory that releasing a fork would free.
func (p *Pool) OwnBytes() int64 {
	// Whoever shares a page shares all the pages before it too.
	pages := p.pasts[0].pages
	shared := len(pages)
	for shared > 0 && pages[shared-1].holders == 1 {
		shared--
	}
	return p.layout.bytes(1, len(pages)-shared)
}
