package scan

// A direction is the way that a sweep runs through time.
type direction bool

const forwards, backwards direction = false, true

// A sweepRun takes a task's heads through the tiles of a [Sweep], side by side.
type sweepRun struct {
	*Sweep
	direction direction
	from      *waypoint // where the sweep resumes, or nil if it starts at an end of the sequence

	// needsLastState says whether the caller wants the state after the sweep. If not, the last
	// tile does not update it.
	needsLastState bool

	terms termCollector // gathers the terms of the gates' gradient
	turn  *turn         // orders the sums of shared gradients, or is nil in the forward pass
}

// run does a sweep. The heads' stored matrices must hold the states that it starts from.
func (w *worker) run(s sweepRun) {
	w.start(&s)
	w.cross(&s, w.stretch)
	if s.needsLastState {
		for _, h := range w.heads {
			for _, part := range h.states {
				part.endSweep(&w.tile)
			}
		}
	}
}

// cross takes a sweep that has started through some tiles.
func (w *worker) cross(s *sweepRun, tiles stretch) {
	tiler := w.tiler(s.Sweep)
	hasLead := tiles.first == 0
	tile, stride := tiles.first, 1
	if s.direction == backwards {
		tile, stride = tiles.end-1, -1
	}
	if hasLead && s.direction == forwards {
		w.visitLead(s, tiler)
	}
	for ; tiles.has(tile); tile += stride {
		w.window.moveTo(w.tiles.start(tile), w.tiles.start(tile+1))
		s.terms.beforeTile(tile)
		s.turn.await()
		w.visit(s, tiler, tile)
		s.turn.finish()
		s.terms.afterTile(tile)
	}
	if hasLead && s.direction == backwards {
		w.visitLead(s, tiler)
	}
}

// start readies the worker and its heads for a sweep.
func (w *worker) start(s *sweepRun) {
	w.window.direction = s.direction
	w.prefetcher.plan(w, s)
	writes := s.Writes + s.WritesPerReader*w.window.readers
	for _, h := range w.heads {
		// A chunk of one tile ends before the next head's turn, so all can write to one place.
		owner := w.heads[0]
		if w.job.chunk > TileSize {
			owner = h
		}
		for n, part := range h.states {
			part.start(&w.tile, &owner.states[n].ownWrites, writes)
		}
		h.carry = h.carryBuffer.Mat(1, w.task.cols)
		clear(h.carry.Row(0))
	}
	if s.from != nil {
		s.from.resume(w.heads[0])
	}
}

// visit runs the tiler on one tile of each head in turn.
func (w *worker) visit(s *sweepRun, tiler Tiler, tile int) {
	next, endsChunk := tile+1, w.tiles.startsChunk(tile+1)
	if s.direction == backwards {
		next, endsChunk = tile-1, w.tiles.startsChunk(tile)
	}
	updatesState := s.needsLastState || w.tiles.has(next)

	t := &w.tile
	t.terms = s.terms
	w.prefetcher.moveTo(w, tile, next)
	for n, h := range w.heads {
		w.prefetcher.before(&t.mul, n)
		t.open(h)
		s.terms.open(t)
		tiler.Tile(t)
		s.terms.close(t)
		if updatesState {
			t.endTile()
		}
		if updatesState && endsChunk {
			t.endChunk()
		}
	}
}
