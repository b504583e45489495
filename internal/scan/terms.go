package scan

import "github.com/linattn/linattn/internal/simd"

// A termCollector follows a sweep, and gathers the terms of a [gateGradient].
type termCollector interface {
	// beforeTile and afterTile are called around the work of all heads on a tile.
	beforeTile(tile int)
	afterTile(tile int)

	// open and close are called around one head's turn, and add for each gradient in between.
	open(t *Tile)
	add(x, dx simd.Mat)
	close(t *Tile)

	// memory returns the rows that the collector will go through for a head.
	memory(h *head) simd.View
}

// noTerms is the collector of a sweep that has no part in the gates' gradient.
type noTerms struct{}

func (noTerms) beforeTile(int)         {}
func (noTerms) afterTile(int)          {}
func (noTerms) open(*Tile)             {}
func (noTerms) add(_, _ simd.Mat)      {}
func (noTerms) close(*Tile)            {}
func (noTerms) memory(*head) simd.View { return simd.View{} }

// A termSum adds up the terms of one head and one tile.
type termSum struct {
	noTerms
	worker *worker
	rows   simd.Mat
	empty  bool // whether rows has yet to be written
}

// add adds x⊙dx to the rows, summed over each row if a token has a single gate.
func (s *termSum) add(x, dx simd.Mat) {
	kernels := s.worker.window.Kernels
	switch {
	case s.rows.Cols == 1:
		if s.empty {
			kernels.Fill(s.rows, 0)
		}
		kernels.AddDots(s.rows, x, dx)
	case s.empty:
		kernels.Product(s.rows, x, dx)
	default:
		kernels.AddProduct(s.rows, x, dx)
	}
	s.empty = false
}

func (s *termSum) memory(h *head) simd.View { return simd.AsView(h.gateGradient.rows) }

// keyTerms is the collector of the Keys sweep. It stores the terms, and saves the checkpoints.
type keyTerms struct{ termSum }

func (c *keyTerms) open(t *Tile) {
	c.rows = t.head.gateGradient.at(t.Window)
	c.empty = true
}

// beforeTile saves the checkpoint that a stretch has in common with the next.
func (c *keyTerms) beforeTile(tile int) {
	w := c.worker
	if next := tile + 1; next == w.stretch.end && w.tiles.has(next) {
		c.save(next)
	}
}

// afterTile finds the sweep just before the tile, since it runs backwards.
func (c *keyTerms) afterTile(tile int) {
	if c.worker.hasCheckpoint(tile) {
		c.save(tile)
	}
}

func (c *keyTerms) save(tile int) {
	w := c.worker
	for _, h := range w.heads {
		w.saveCheckpoint(&h.gateGradient.record, h, tile)
	}
}

// queryTerms is the collector of the Queries sweep. It keeps the running sum, and corrects that
// at each checkpoint.
type queryTerms struct {
	termSum
	termBuffer simd.Buffer
	wholeState simd.Panels
}

func (c *queryTerms) open(t *Tile) {
	c.rows = t.Scratch(&c.termBuffer, G)
	c.empty = true
}

func (c *queryTerms) close(t *Tile) {
	g := &t.head.gateGradient
	t.Kernels.RunningSum(g.at(t.Window), c.rows, t.gates.between, g.sum, g.mass)
}

func (c *queryTerms) beforeTile(tile int) {
	w := c.worker
	if !w.hasCheckpoint(tile) {
		return
	}
	for _, h := range w.heads {
		w.settleAt(tile, h, func(n int) simd.Panels { return c.whole(h.states[n]) })
	}
}

// whole returns S itself as one matrix, which is valid until the next call.
func (c *queryTerms) whole(s *state) simd.Panels {
	if !s.decayPending {
		return s.stored
	}
	c.wholeState.Resize(c.worker.job.rows, s.stored.Cols())
	s.copyTo(&c.worker.tile, &c.wholeState)
	return c.wholeState
}

func (c *queryTerms) afterTile(tile int) {
	w := c.worker
	next := tile + 1
	if w.stretch.has(next) {
		return
	}
	if w.tiles.has(next) {
		c.beforeTile(next) // the next stretch starts at a checkpoint, which settles the last rows of this one
		return
	}
	for _, h := range w.heads {
		w.settleAtEnd(h)
	}
}

// storedTerms takes the place of queryTerms in a sweep that cannot wait for the Keys sweep. It only
// keeps a record, and [worker.sumStoredTerms] does the rest afterwards.
type storedTerms struct{ termSum }

func (w *worker) bindStoredTerms() termCollector {
	if !w.needsGateGradients() {
		return noTerms{}
	}
	for _, h := range w.heads {
		w.bindRecord(&h.queryRecord, simd.View{})
	}
	w.storedTerms.worker = w
	return &w.storedTerms
}

func (c *storedTerms) memory(h *head) simd.View { return simd.AsView(h.queryRecord.rows) }

func (c *storedTerms) beforeTile(tile int) {
	w := c.worker
	if !w.hasCheckpoint(tile) {
		return
	}
	for _, h := range w.heads {
		w.saveCheckpoint(&h.queryRecord, h, tile)
	}
}

func (c *storedTerms) open(t *Tile) {
	c.rows = t.head.queryRecord.at(t.Window)
	c.empty = true
}

// sumStoredTerms computes the gates' gradient as [queryTerms] would have, once w has run the Keys
// sweep. recorder is the worker that stored the other terms, and may be w.
func (w *worker) sumStoredTerms(recorder *worker) {
	if !w.needsGateGradients() {
		return
	}
	t := &w.tile
	t.direction = forwards
	for tile := range w.tiles.count {
		t.moveTo(w.tiles.start(tile), w.tiles.start(tile+1))
		for n, h := range w.heads {
			g, stored := &h.gateGradient, &recorder.heads[n].queryRecord
			if w.hasCheckpoint(tile) {
				w.settleAt(tile, h, func(part int) simd.Panels { return w.checkpoint(stored, part, tile) })
			}
			t.head = h
			decays := t.gates.between.Top(t.Len)
			t.Kernels.ExpRows(decays, t.logDecays(decays))
			t.Kernels.RunningSum(g.at(t.Window), stored.at(t.Window), decays, g.sum, g.mass)
		}
	}
	for _, h := range w.heads {
		w.settleAtEnd(h)
	}
}
