package scan

import (
	"slices"

	"github.com/linattn/linattn/internal/simd"
)

// A Part is some columns of a head's state, during one tile. Each part has its own writes, and all
// have the same gates.
type Part struct {
	tile   *Tile
	state  *state
	writes []*Keys // the keys of this head's writes in the tile so far

	gathered  int // how many writes have their keys in keyBuffer: see [Part.keysByToken]
	keyBuffer simd.Buffer
}

// Write adds keysₜ·valuesₜᵀ to the state at each token, after that token's decay. It returns
// the values, which the caller must fill before it reads again.
func (p *Part) Write(keys *Keys) (values simd.Mat) {
	t := p.tile
	n := len(p.writes)
	p.writes = append(p.writes, keys)
	t.gates.toEnd(p.rowsOf(p.state.keys, n), keys.Mat)
	return p.rowsOf(p.state.values, n)
}

// rowsOf returns the rows for the tile's nth write, in the state's keys or values.
func (p *Part) rowsOf(written simd.Mat, n int) simd.Mat {
	return written.RowRange(p.state.past+n*p.tile.Len, p.tile.Len)
}

// WriteStreams is a [Part.Write] whose keys are one stream, and whose values are scale times another.
func (p *Part) WriteStreams(loader Loader, keys, values Stream, scale float32) {
	t := p.tile
	written := p.Write(loader.Load(t.Window, keys))
	t.LoadScaled(written, values, scale)
}

// Read sets dst[t] = scale·Sₜᵀx[t] for each token, where S has the writes made so far.
//
// Each result has two parts: a read of the state before the tile, and the tile's own values up
// to that token, weighted by the scores of x with their keys.
func (p *Part) Read(dst simd.Mat, x *Keys, scale float32) { p.read(dst, x, scale, p.writes) }

// ReadBeforeWrite is a [Part.Read] for a rule whose next write has these keys, and values that
// depend on the read. It returns how much that write would add to it, so that the rule can solve for
// them. Element [j][i] is the weight of token j's value for token i, where j ≤ i. The weights are
// valid until the next read.
func (p *Part) ReadBeforeWrite(dst simd.Mat, x, keys *Keys) (weights simd.Mat) {
	made := len(p.writes)
	p.writes = slices.Grow(p.writes, 1) // so that the append below allocates nothing
	scores := p.read(dst, x, 1, append(p.writes, keys))
	return scoresOf(scores, made).Top(p.tile.Len)
}

// read scores x against some keys, which start with those of the writes, and returns those scores.
func (p *Part) read(dst simd.Mat, x *Keys, scale float32, scored []*Keys) (scores simd.Mat) {
	t := p.tile
	// The scores come first, since the state will push the keys out of the L1 cache.
	scores = t.pairScratch(len(scored))
	queries := t.gates.scores(scores, t.keyScratch(&t.buffers.decayedKeys), x, scored)
	p.state.read(t, dst, queries.vectors, &simd.OwnWrites{
		Factors: queries.rowFactors,
		Weights: scoresOf(scores, 0),
		Values:  p.state.values.RowRange(p.state.past, len(p.writes)*t.Len),
		Scale:   scale,
	})
	return scores
}

// StoreRead stores a [Part.Read] in a stream, if the call has that stream.
func (p *Part) StoreRead(s Stream, x *Keys, scale float32) {
	t := p.tile
	if !t.Has(s) || t.scouting {
		return
	}
	dst := t.Target(&t.buffers.target, s)
	p.Read(dst, x, scale)
	t.Store(s, dst)
}

// StoreOutputs stores scale·Sₜᵀqₜ in O for each reader, and gets each q from the loader.
func (p *Part) StoreOutputs(queries Loader) {
	t := p.tile
	for r := range t.Readers() {
		p.StoreRead(O.Of(r), queries.Load(t.Window, Q.Of(r)), t.Scale())
	}
}
