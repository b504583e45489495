package scan

import "github.com/linattn/linattn/internal/simd"

// A Part is some columns of a head's state, during one tile. Each part has its own writes, and all
// have the same gates.
type Part struct {
	tile   *Tile
	state  *state
	writes []write // those of this head and tile so far
}

// A write is a key and a value for each token of the tile.
type write struct {
	keys   *Keys
	values simd.Mat
}

// Write adds keysₜ·valuesₜᵀ to the state at each token, after that token's decay. It returns
// the values, which the caller must fill before it reads again.
func (p *Part) Write(keys *Keys) (values simd.Mat) {
	t := p.tile
	s := p.state
	row := s.past + len(p.writes)*t.Len
	t.gates.toEnd(s.keys.RowRange(row, t.Len), keys.Mat)
	values = s.values.RowRange(row, t.Len)
	p.writes = append(p.writes, write{keys: keys, values: values})
	return values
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
func (p *Part) Read(dst simd.Mat, x *Keys, scale float32) {
	t := p.tile
	// The scores come first, since the state will push the keys out of the L1 cache.
	weights := t.pairScratch(max(len(p.writes), 1))
	queries := p.scoreWrites(weights, x)
	if scale != 1 {
		weights = weights.Top(len(p.writes) * t.Len)
		t.Kernels.Scale(weights, weights, scale)
		scaled := simd.ColumnOf(t.buffers.rowFactors.Floats(t.Len))
		t.Kernels.Scale(scaled, queries.rowFactors, scale)
		queries.rowFactors = scaled
	}

	if len(p.writes) == 0 {
		p.state.read(t, dst, queries.vectors)
		factorsAreOnes := !t.gates.scalar && scale == 1
		if !factorsAreOnes {
			t.Kernels.ScaleRows(dst, queries.rowFactors, dst)
		}
		return
	}
	sum, factors := t.buffers.stateSums.Mat(TileSize, dst.Cols).Top(t.Len), queries.rowFactors
	p.state.read(t, sum, queries.vectors)
	for n, w := range p.writes {
		t.Kernels.Causal(dst, factors, sum, weights.RowRange(n*t.Len, t.Len), w.values)
		sum, factors = dst, simd.Ones(t.Len) // later writes add to this result
	}
}

// scoreWrites fills weights with the scores of x against the keys of each write. It returns x
// decayed since the start of the tile, which scoring gives for nothing.
func (p *Part) scoreWrites(weights simd.Mat, x *Keys) decayed {
	t := p.tile
	spare := t.keyScratch(&t.buffers.decayedKeys)
	if len(p.writes) == 0 {
		return t.gates.sinceStart(spare, x.Mat)
	}
	var queries decayed
	for n, w := range p.writes {
		queries = t.gates.scores(weights.RowRange(n*t.Len, t.Len), spare, x, w.keys, n)
	}
	return queries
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

// Scores returns how much the next write would add to a read of x, if it had these keys.
// Element [j][i] is the weight of token j's value for token i, where j ≤ i. A rule whose values
// depend on its reads solves for them with it. The result is valid until the next read.
func (p *Part) Scores(x, keys *Keys) simd.Mat {
	t := p.tile
	weights := t.pairScratch(1)
	t.gates.scores(weights, t.keyScratch(&t.buffers.decayedKeys), x, keys, len(p.writes))
	return weights
}
