package scan

import "github.com/linattn/linattn/internal/simd"

// A prefetcher has the next tile's rows fetched while the heads work on this one.
type prefetcher struct {
	streams   footprints // the memory that the sweep goes through
	records   footprints // and that of its terms, whose rows start with the stretch
	extraRows int        // 1 if some stream is a row ahead of the others
}

type footprints []simd.Footprint

// plan lists the memory of a sweep.
func (p *prefetcher) plan(w *worker, s *sweepRun) {
	p.streams = p.streams[:0]
	p.records = p.records[:0]
	p.extraRows = 0
	if w.tiles.count < 2 {
		return // no tile has a next
	}
	for _, stream := range s.Uses {
		if w.window.scouting && stream.isResult() {
			continue
		}
		p.addStream(w, stream)
		if stream.isNext() {
			p.extraRows = 1
		}
	}
	p.addStream(w, G)
	for _, h := range w.heads {
		terms := s.terms.memory(h)
		p.records.add(terms.Footprint())
	}
}

func (p *prefetcher) addStream(w *worker, s Stream) {
	for _, h := range w.heads {
		for r := range w.job.copies(s, w.window.readers) {
			p.streams.add(h.views[s.Of(r).index()].Footprint())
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

// queue hands the rows of a tile, if there is one, to the matrix products to fetch.
func (p *prefetcher) queue(w *worker, tile int) {
	mul := &w.tile.mul
	mul.DropPrefetches()
	if !w.stretch.has(tile) {
		return
	}
	start := w.tiles.start(tile)
	rows := w.tiles.start(tile+1) - start + p.extraRows
	for _, f := range p.streams {
		mul.Prefetch(f, start, rows)
	}
	for _, f := range p.records {
		mul.Prefetch(f, start-w.firstToken(), rows)
	}
}
