package scan

import "github.com/linattn/linattn/internal/simd"

// A Tile is a [Window] on up to [TileSize] tokens, together with the head's state before them.
// A pass writes to the state and reads from it for all those tokens at once.
type Tile struct {
	*Window

	gates  gates
	writes []write // those of this head and tile so far
	terms  termCollector
	mul    simd.Multiplier

	buffers tileBuffers
}

// A write is a key and a value for each token of the tile.
type write struct {
	keys   *Keys
	values simd.Mat
}

// tileBuffers is the scratch of single method calls, so all the heads of a worker share it.
type tileBuffers struct {
	decayedKeys, keySums    simd.Buffer // a tile of vectors as long as a column of the state
	weights, ownWeights     simd.Buffer // the weights of the tile's writes on its reads
	pastWeights             simd.Buffer // the weights of the chunk's earlier writes
	panelSums               simd.Buffer
	transposed, columnSums  simd.Buffer
	rowFactors, stateDecays simd.Buffer
	target, gradientAtRead  simd.Buffer
}

// join readies t for a job.
func (t *Tile) join(w *Window) {
	t.Window = w
	t.mul.Kernels = w.Kernels
	t.gates.resize(w.Kernels, w.job.GateWidth)
}

// open starts a head's turn at the tile.
func (t *Tile) open(h *head) {
	t.head = h
	t.writes = t.writes[:0]
	t.gates.load(t.Window, &h.state)
}

// keyScratch returns a matrix in b that has a vector like a key for each token.
func (t *Tile) keyScratch(b *simd.Buffer) simd.Mat { return b.Mat(TileSize, t.job.rows).Top(t.Len) }

// pairScratch returns room for so many matrices of weights between the tile's tokens, one
// below the other.
func (t *Tile) pairScratch(matrices int) simd.Mat {
	return t.buffers.weights.Mat(matrices*TileSize, TileSize).Top(matrices*t.Len).Columns(0, t.Len)
}

// Carry returns a row of values that the head keeps from one tile to the next. It is zero at
// the start of a sweep.
func (t *Tile) Carry() simd.Mat { return t.head.carry }

// Write adds keysₜ·valuesₜᵀ to the state at each token, after that token's decay. It returns
// the values, which the caller must fill before it reads again.
func (t *Tile) Write(keys *Keys) (values simd.Mat) {
	s := &t.head.state
	row := s.past + len(t.writes)*t.Len
	t.gates.toEnd(s.keys.RowRange(row, t.Len), keys.Mat)
	values = s.values.RowRange(row, t.Len)
	t.writes = append(t.writes, write{keys: keys, values: values})
	return values
}

// WriteStreams is a [Tile.Write] whose keys are one stream, and whose values are scale times another.
func (t *Tile) WriteStreams(loader Loader, keys, values Stream, scale float32) {
	written := t.Write(loader.Load(t.Window, keys))
	t.LoadScaled(written, values, scale)
}

// Read sets dst[t] = scale·Sₜᵀx[t] for each token, where S has the writes made so far.
//
// Each result has two parts: a read of the state before the tile, and the tile's own values up
// to that token, weighted by the scores of x with their keys.
func (t *Tile) Read(dst simd.Mat, x *Keys, scale float32) {
	// The scores come first, since the state will push the keys out of the L1 cache.
	weights := t.pairScratch(max(len(t.writes), 1))
	queries := t.scoreWrites(weights, x)
	if scale != 1 {
		weights = weights.Top(len(t.writes) * t.Len)
		t.Kernels.Scale(weights, weights, scale)
		scaled := simd.ColumnOf(t.buffers.rowFactors.Floats(t.Len))
		t.Kernels.Scale(scaled, queries.rowFactors, scale)
		queries.rowFactors = scaled
	}

	s := &t.head.state
	reading := s.prepareRead(t, queries.vectors)
	width := s.stored.Width()
	sums := simd.MatOf(t.buffers.panelSums.Floats(TileSize*width), t.Len, width, width)
	for col, panel := range s.stored.All() {
		out, sum := dst.Columns(col, panel.Cols), sums.Columns(0, panel.Cols)
		s.readPanel(t, sum, &reading, col)
		if len(t.writes) == 0 {
			t.Kernels.ScaleRows(out, queries.rowFactors, sum)
		}
		factors := queries.rowFactors
		for n, w := range t.writes {
			t.Kernels.Causal(out, factors, sum, weights.RowRange(n*t.Len, t.Len), w.values.Columns(col, out.Cols))
			sum, factors = out, simd.Ones(t.Len) // later writes add to this result
		}
	}
}

// scoreWrites fills weights with the scores of x against the keys of each write. It returns x
// decayed since the start of the tile, which scoring gives for nothing.
func (t *Tile) scoreWrites(weights simd.Mat, x *Keys) decayed {
	spare := t.keyScratch(&t.buffers.decayedKeys)
	if len(t.writes) == 0 {
		return t.gates.sinceStart(spare, x.Mat)
	}
	var queries decayed
	for n, w := range t.writes {
		queries = t.gates.scores(weights.RowRange(n*t.Len, t.Len), spare, x, w.keys, n)
	}
	return queries
}

// StoreRead stores a [Tile.Read] in a stream, if the call has that stream.
func (t *Tile) StoreRead(s Stream, x *Keys, scale float32) {
	if !t.Has(s) {
		return
	}
	dst := t.Target(&t.buffers.target, s)
	t.Read(dst, x, scale)
	t.Store(s, dst)
}

// StoreOutputs stores scale·Sₜᵀqₜ in O for each reader, and gets each q from the loader.
func (t *Tile) StoreOutputs(queries Loader) {
	for r := range t.Readers() {
		t.StoreRead(O.Of(r), queries.Load(t.Window, Q.Of(r)), t.Scale())
	}
}

// Scores returns how much the next write would add to a read of x, if it had these keys.
// Element [j][i] is the weight of token j's value for token i, where j ≤ i. A rule whose values
// depend on its reads solves for them with it. The result is valid until the next read.
func (t *Tile) Scores(x, keys *Keys) simd.Mat {
	weights := t.pairScratch(1)
	t.gates.scores(weights, t.keyScratch(&t.buffers.decayedKeys), x, keys, len(t.writes))
	return weights
}

// A Moment says which of its own token's writes a read sees.
type Moment int

// A read comes after all of its token's writes, or before the last of them.
const (
	AfterWrites Moment = iota
	BeforeLastWrite
)

// Gradient sets dst[t] = Sₜ·y[t] for each token. That is the gradient at x of a read Sₜᵀx[t]
// whose own gradient is y[t]. It also counts that read's share of the gates' gradient.
// y must have room for a whole tile.
func (t *Tile) Gradient(dst, x, y simd.Mat, when Moment) {
	earlier, ownWeights := t.readEarlierTransposed(y)
	// A token's own writes cross no gate, and under strong gates they would swamp those that do.
	t.terms.add(x, earlier)

	visible := t.writes
	if when == BeforeLastWrite {
		visible = visible[:len(visible)-1]
	}
	if len(visible) == 0 {
		t.Kernels.Copy(dst, earlier)
	}
	sum := earlier
	for n, w := range visible {
		t.Kernels.AddScaled(dst, sum, ownWeights.RowRange(n, 1).Column(), w.keys.Mat)
		sum = dst
	}
}

// readEarlierTransposed returns Sₜ·y[t] for each token, without that token's own writes. Row n
// of ownWeights has the factors with which the keys of write n would add those.
func (t *Tile) readEarlierTransposed(y simd.Mat) (sum, ownWeights simd.Mat) {
	sum = t.keyScratch(&t.buffers.keySums)
	t.head.state.readTransposed(t, sum, y)
	factors := t.gates.sinceStart(sum, sum).rowFactors
	if len(t.writes) == 0 {
		t.Kernels.ScaleRows(sum, factors, sum)
	}

	weights := t.pairScratch(1)
	ownWeights = t.buffers.ownWeights.Mat(len(t.writes), t.Len)
	for n, w := range t.writes {
		t.Kernels.Scores(weights, padded(y), padded(w.values))
		own := ownWeights.Row(n)
		for i := range own {
			diagonal := &weights.Row(i)[i]
			own[i] = *diagonal
			*diagonal = 0
		}
		t.gates.addKeys(sum, factors, weights, w.keys.Mat)
		factors = simd.Ones(t.Len) // they have now been applied
	}
	return sum, ownWeights
}

// StoreGradient stores in the stream dx the [Tile.Gradient] at x after all writes, where the
// gradient at the read is scale times the stream y. It does nothing if no result depends on that.
func (t *Tile) StoreGradient(dx Stream, x simd.Mat, y Stream, scale float32) {
	if !t.Wants(dx, DG) {
		return
	}
	dst := t.Target(&t.buffers.target, dx)
	t.Gradient(dst, x, t.WholeTile(y, scale), AfterWrites)
	t.Store(dx, dst)
}

// WholeTile returns scale times the rows of a stream, with room for a whole tile, as
// [Tile.Gradient] needs them. The result is valid until the next call.
func (t *Tile) WholeTile(s Stream, scale float32) simd.Mat {
	if scale == 1 && t.Len == TileSize {
		return t.Rows(&t.buffers.gradientAtRead, s)
	}
	rows := t.Scratch(&t.buffers.gradientAtRead, s)
	t.LoadScaled(rows, s, scale)
	return rows
}
