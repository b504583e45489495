package scan

import "github.com/linattn/linattn/internal/simd"

// A prefetcher has the next tile's rows fetched while the heads work on this one.
type prefetcher struct {
	footprints []simd.Footprint // the memory that the sweep goes through
	extraRows  int              // 1 if some stream is a row ahead of the others
}

// plan lists the memory of a sweep.
func (p *prefetcher) plan(w *worker, s *sweepRun) {
	p.footprints = p.footprints[:0]
	p.extraRows = 0
	if w.tiles.count < 2 {
		return // no tile has a next
	}
	for _, stream := range s.Uses {
		p.addStream(w, stream)
		if stream.isNext() {
			p.extraRows = 1
		}
	}
	p.addStream(w, G)
	for _, h := range w.heads {
		terms := s.terms.memory(h)
		p.add(terms.Footprint())
	}
}

func (p *prefetcher) addStream(w *worker, s Stream) {
	for _, h := range w.heads {
		for r := range w.job.copies(s, w.window.readers) {
			p.add(h.views[s.Of(r).index()].Footprint())
		}
	}
}

// add joins f to the previous footprint if it can. Neighbouring heads usually lie side by side.
func (p *prefetcher) add(f simd.Footprint) {
	last := len(p.footprints) - 1
	if last < 0 || !p.footprints[last].Absorb(f) {
		p.footprints = append(p.footprints, f)
	}
}

// queue hands the rows of a tile, if there is one, to the matrix products to fetch.
func (p *prefetcher) queue(w *worker, tile int) {
	mul := &w.tile.mul
	mul.DropPrefetches()
	if !w.tiles.has(tile) {
		return
	}
	start := w.tiles.start(tile)
	rows := w.tiles.start(tile+1) - start + p.extraRows
	for _, f := range p.footprints {
		mul.Prefetch(f, start, rows)
	}
}
