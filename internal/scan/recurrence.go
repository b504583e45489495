package scan

import "github.com/linattn/linattn/internal/simd"

// A write is a key and a value for each token of the open tile.
type write struct {
	keys   *Keys
	values simd.Mat
}

// open starts a head's turn at the tile.
func (t *Tile) open(h *head) {
	t.head, t.writes, t.addedTerms = h, t.writes[:0], false
	t.loadGates()
}

// close ends that turn, and the chunk too if flush is set.
func (t *Tile) close(flush bool) {
	s := &t.head.state
	if s.appendWrites(t); flush {
		s.flush(t)
	}
}

// Write adds keysₜ·valuesₜᵀ to the state at each token, after its decay. It returns
// the values, which the caller must fill before it reads again.
func (t *Tile) Write(keys *Keys) (values simd.Mat) {
	row := len(t.writes) * t.Len
	if s := &t.head.state; t.step.active {
		values = t.step.values.RowRange(row, 1)
	} else {
		t.gates.toEnd(s.keys.RowRange(s.past+row, t.Len), keys.Mat)
		values = s.values.RowRange(s.past+row, t.Len)
	}
	t.writes = append(t.writes, write{keys, values})
	return values
}

// Read sets dst[t] = scale·Sₜᵀx[t] for each token, where S has the writes made so far.
func (t *Tile) Read(dst simd.Mat, x *Keys, scale float32) {
	if t.step.active {
		t.step.read(t, dst, x.Mat, scale)
		return
	}
	// The scores come first, since the state will push the keys out of the L1 cache.
	weights := t.weightBuffer.Mat(max(len(t.writes), 1)*TileSize, TileSize).Columns(0, t.Len)
	for n, w := range t.writes {
		t.gates.scores(weights.RowRange(n*t.Len, t.Len), t.spareKeys, x, w.keys, n)
	}
	queries, decays := t.spareKeys.Top(t.Len), simd.Ones(t.Len) // as scoring leaves them
	if t.gates.scalar || len(t.writes) == 0 {
		queries, decays = t.gates.sinceStart(t.spareKeys, x.Mat)
	}
	if scale != 1 {
		weights = weights.Top(len(t.writes) * t.Len)
		simd.Scale(weights, weights, scale)
		scaled := simd.ColumnOf(t.scaledRows[:t.Len])
		simd.Scale(scaled, decays, scale)
		decays = scaled
	}

	s := &t.head.state
	reading, width := s.prepare(t, queries), s.stored.Width()
	result := simd.MatOf(t.panelBuffer.Floats(TileSize*width), t.Len, width, width)
	for col, panel := range s.stored.All() {
		dst, sum, rows := dst.Columns(col, panel.Cols), result.Columns(0, panel.Cols), decays
		s.read(t, sum, &reading, col)
		if len(t.writes) == 0 {
			simd.ScaleRows(dst, rows, sum)
		}
		for n, w := range t.writes {
			simd.Causal(dst, rows, sum, weights.RowRange(n*t.Len, t.Len), w.values.Columns(col, sum.Cols))
			sum, rows = dst, simd.Ones(t.Len)
		}
	}
}

// StoreRead stores a [Tile.Read] in a stream, if the call has it and this is no lead token.
func (t *Tile) StoreRead(s Stream, x *Keys, scale float32) {
	if t.Has(s.first()) && t.position >= t.lead {
		dst := t.Target(&t.targetBuffer, s)
		t.Read(dst, x, scale)
		t.Store(s, dst)
	}
}

// Scores returns how much the next write would add to a read of x, if it had these
// keys: element [j][i] is the weight of token j's value for token i, where j ≤ i.
// A rule whose values depend on its reads solves for them with it.
func (t *Tile) Scores(x, keys *Keys) simd.Mat {
	w := t.weights()
	t.gates.scores(w, t.spareKeys, x, keys, len(t.writes))
	return w
}

func (t *Tile) weights() simd.Mat {
	return t.weightBuffer.Mat(TileSize, TileSize).Top(t.Len).Columns(0, t.Len)
}

// A Moment says which of its own token's writes a read sees.
type Moment int

// The moments.
const (
	AfterWrites Moment = iota
	BeforeLastWrite
)

// Gradient sets dst[t] = Sₜ·y[t] for each token. That is the gradient at x of a read
// Sₜᵀx[t] whose own gradient is y[t], and its share of the gates' gradient is
// counted too. y must have room for a whole tile.
func (t *Tile) Gradient(dst, x, y simd.Mat, when Moment) {
	sum, w := t.keyResult.Top(t.Len), t.weights()
	own := t.ownBuffer.Mat(len(t.writes), t.Len)
	t.head.state.readTransposed(t, sum, y)
	_, rows := t.gates.sinceStart(sum, sum)
	for n, write := range t.writes {
		simd.Scores(w, padded(y), padded(write.values))
		for i := range t.Len {
			own.Row(n)[i], w.Row(i)[i] = w.Row(i)[i], 0
		}
		t.gates.addKeys(sum, rows, w, write.keys.Mat)
		rows = simd.Ones(t.Len)
	}

	// A token's own writes cross no gate, and under strong gates would swamp those that do.
	t.addGateTerms(x, sum)
	visible := t.writes[:len(t.writes)-int(when)]
	if len(visible) == 0 {
		simd.Copy(dst, sum)
	}
	for n, write := range visible {
		simd.AddScaled(dst, sum, own.RowRange(n, 1).Column(), write.keys.Mat)
		sum = dst
	}
}

// StoreGradient stores in the stream dx the [Tile.Gradient] at x, after all writes,
// for scale times the stream y. It does nothing if no result depends on that.
func (t *Tile) StoreGradient(dx Stream, x simd.Mat, y Stream, scale float32) {
	if t.Wants(dx.first(), DG) {
		dst, values := t.Target(&t.targetBuffer, dx), t.Scratch(&t.valueResultBuffer, V)
		if scale == 1 && t.Len == TileSize {
			values = t.Rows(&t.valueResultBuffer, y)
		} else {
			t.LoadScaled(values, y, scale)
		}
		t.Gradient(dst, x, values, AfterWrites)
		t.Store(dx, dst)
	}
}
