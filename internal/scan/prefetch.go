package scan

import (
	"slices"

	"github.com/linattn/linattn/internal/simd"
	"github.com/linattn/linattn/internal/work"
)

// A prefetcher divides a task's heads into parties of a few neighbours. It has the next party's rows
// fetched while one works on a tile. Looking no further ahead leaves the L2 cache to the states.
type prefetcher struct {
	task      memory // of all the task's heads, whose pages are found at once for each tile
	parties   []memory
	partySize int // in heads
	extraRows int // 1 if some stream is a row ahead of the others

	rows, nextRows rows // of the tile in hand, and of the sweep's next
	nextParty      int  // the first that has not started on the tile in hand
}

// rows says where a tile lies in the streams and in the records.
type rows struct{ first, firstRecord, count int }

// memory is what a sweep goes through for some heads.
type memory struct {
	streams footprints
	records footprints // of its terms, whose rows start with the stretch
}

type footprints []simd.Footprint

// plan lists the memory of a sweep.
func (p *prefetcher) plan(w *worker, s *sweepRun) {
	// Moving from one row to the next holds up a product, so a party's rows should be this long.
	const floatsInRow = 128
	p.partySize = max(floatsInRow/min(w.job.K, w.job.V), 1)
	p.parties = p.parties[:0]
	if w.tiles.count < 2 {
		return // so short a sequence is probably in the cache
	}

	p.task.list(w, s, w.heads)
	parties := work.CeilDiv(len(w.heads), p.partySize)
	p.parties = work.Grown(p.parties[:cap(p.parties)], parties)[:parties]
	for n := range p.parties {
		first := n * p.partySize
		p.parties[n].list(w, s, w.heads[first:min(first+p.partySize, len(w.heads))])
	}
	p.extraRows = 0
	if slices.ContainsFunc(s.Uses, Stream.isNext) {
		p.extraRows = 1
	}
}

// list makes m the memory of some neighbouring heads.
func (m *memory) list(w *worker, s *sweepRun, heads []*head) {
	m.streams = m.streams[:0]
	for _, stream := range s.Uses {
		isLeftUnwritten := w.window.scouting && stream.isResult()
		if !isLeftUnwritten {
			m.addStream(w, stream, heads)
		}
	}
	m.addStream(w, G, heads)

	m.records = m.records[:0]
	for _, h := range heads {
		terms := s.terms.memory(h)
		m.records.add(terms.Footprint())
	}
}

// addStream adds a stream of some heads. Where heads share it, only the first of them fetches it.
func (m *memory) addStream(w *worker, s Stream, heads []*head) {
	for _, h := range heads {
		isFirstOfTask := h == w.heads[0]
		if !isFirstOfTask && w.job.sharesWithPrevious(s, h.index) {
			continue
		}
		for r := range w.job.copies(s, w.window.readers) {
			m.streams.add(h.views[s.Of(r).index()].Footprint())
		}
	}
}

// add joins f to the previous footprint if it can. Neighbouring heads usually lie side by side.
func (list *footprints) add(f simd.Footprint) {
	last := len(*list) - 1
	if last < 0 || !(*list)[last].Absorb(f) {
		*list = append(*list, f)
	}
}

// moveTo is called before the heads work on a tile.
func (p *prefetcher) moveTo(w *worker, tile, nextTile int) {
	p.rows = p.rowsOf(w, tile)
	p.nextRows = p.rowsOf(w, nextTile)
	p.nextParty = 0
}

// rowsOf returns the rows that a tile goes through, which are none if the stretch lacks it.
func (p *prefetcher) rowsOf(w *worker, tile int) rows {
	if len(p.parties) == 0 || !w.stretch.has(tile) {
		return rows{}
	}
	start, end := w.tiles.start(tile), w.tiles.start(tile+1)
	return rows{
		first:       start,
		firstRecord: start - w.firstToken(),
		count:       end - start + p.extraRows,
	}
}

// before is called before the task's nth head works on the tile. If that head is the first of its
// party, it hands the next party's rows to the matrix products to fetch.
func (p *prefetcher) before(mul *simd.Multiplier, n int) {
	if n != p.nextParty*p.partySize {
		return
	}
	p.nextParty++
	mul.DropPrefetches()
	if p.nextParty < len(p.parties) {
		p.parties[p.nextParty].each(p.rows, mul.Prefetch)
	} else if p.nextRows.count > 0 {
		p.task.each(p.nextRows, mul.FindPages)
		p.parties[0].each(p.nextRows, mul.Prefetch)
	}
}

// each calls do with some rows of each footprint in m.
func (m *memory) each(r rows, do func(f simd.Footprint, first, count int)) {
	for _, f := range m.streams {
		do(f, r.first, r.count)
	}
	for _, f := range m.records {
		do(f, r.firstRecord, r.count)
	}
}
