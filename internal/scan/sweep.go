package scan

import "iter"

// A direction is the way that a sweep runs through time.
type direction bool

const forwards, backwards direction = false, true

// start readies a head for a sweep, all but its stored state.
func (w *worker) start(h *head, dir direction) {
	// The keys write, or backwards each reader does; and a rule may add a write of its own.
	writes := 2
	if dir == backwards {
		writes = w.readers + 1
	}
	// A chunk of one tile is flushed before the next head's turn, so all can write to one place.
	buffers := &w.sharedWrites
	if w.job.chunk > TileSize {
		buffers = &h.state.ownWrites
	}
	h.state.start(&w.Tile, buffers, writes)
	h.carry = h.carryBuffer.Mat(1, w.cols)
	clear(h.carry.Row(0))
}

// sweep takes the heads through their tiles. It yields the number of each, and the
// caller must then call visit.
func (w *worker) sweep(p *Pass, dir direction) iter.Seq[int] {
	return func(yield func(int) bool) {
		w.current, w.direction = w.tiler(p), dir
		w.findFootprints(p)
		i, step := 0, 1
		if dir == backwards {
			i, step = w.tiles.count-1, -1
		}
		for ; w.tiles.has(i); i += step {
			w.moveTo(w.tiles.start(i), w.tiles.start(i+1))
			w.prefetch(i + step)
			if !yield(i) {
				return
			}
		}
	}
}

// visit runs the pass on tile i of each head in turn. Unless the last state is
// needed, the sweep's last tile does not update it.
func (w *worker) visit(i int, lastState bool) {
	boundary, next := i+1, i+1
	if w.direction == backwards {
		boundary, next = i, i-1
	}
	closes, flushes := lastState || w.tiles.has(next), w.tiles.startsChunk(boundary)
	if w.direction == forwards && i < w.lead {
		closes = false // a lead token has no gate, and writes zeros
	}
	for _, h := range w.heads {
		w.open(h)
		w.current.Tile(&w.Tile)
		if w.sumGateTerms(); closes {
			w.close(flushes)
		}
	}
}

// findFootprints lists the memory that a pass will go through. The rows of neighbouring
// heads are usually one run of it.
func (w *worker) findFootprints(p *Pass) {
	w.footprints = w.footprints[:0]
	add := func(s Stream) {
		readers := 1
		if s >= Q {
			readers = w.readers
		}
		for _, h := range w.heads {
			for r := range readers {
				f := h.rows[s.Of(r)].Footprint()
				if n := len(w.footprints); n == 0 || !w.footprints[n-1].Absorb(f) {
					w.footprints = append(w.footprints, f)
				}
			}
		}
	}
	for _, s := range p.Uses {
		add(s)
	}
	if add(G); w.withTerms {
		add(gateTerms)
	}
}

// prefetch queues the rows of a tile, to be fetched while the heads work on this one.
func (w *worker) prefetch(tile int) {
	if w.mul.DropPrefetches(); w.tiles.has(tile) {
		// With a lead token, some streams are a row behind the others.
		start, end := max(w.tiles.start(tile)-w.lead, 0), w.tiles.start(tile+1)
		for _, f := range w.footprints {
			w.mul.Prefetch(f, start, end-start)
		}
	}
}
