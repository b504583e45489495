package scan

import "github.com/linattn/linattn/internal/simd"

// A Moment says which of its own token's writes a read sees.
type Moment int

// A read comes after all of its token's writes, or before the last of them.
const (
	AfterWrites Moment = iota
	BeforeLastWrite
)

// ReadTransposed sets dst[t] = Sₜ·y[t] for each token. y must have room for a whole tile.
func (p *Part) ReadTransposed(dst, y simd.Mat) { p.ReadEarlierTransposed(dst, y, AfterWrites) }

// Gradient is a transposed read that sets dst to the gradient at x of a read Sₜᵀx[t], whose own
// gradient is y[t]. It also counts that read's share of the gates' gradient.
func (p *Part) Gradient(dst, x, y simd.Mat, when Moment) {
	earlier := p.ReadEarlierTransposed(dst, y, when)
	// A token's own writes cross no gate, and under strong gates they would swamp those that do.
	p.tile.AddGateTerms(x, earlier)
}

// ReadEarlierTransposed is like [Part.ReadTransposed] at some moment. It also returns the share
// of dst that each token read from earlier tokens, which is valid until the next read.
func (p *Part) ReadEarlierTransposed(dst, y simd.Mat, when Moment) (earlier simd.Mat) {
	t := p.tile
	earlier = t.keyScratch(&t.buffers.keySums)
	p.state.readTransposed(t, earlier, y)

	writes := len(p.writes)
	own := simd.OwnKeys{
		Weights: t.pairScratch(writes).Top(writes * t.Len),
		Keys:    p.keysByToken(),
		Writes:  writes,
	}
	for n := range writes {
		values := p.rowsOf(p.state.values, n)
		t.Kernels.Scores(own.Weights.EveryNth(n, writes), padded(y), padded(values))
	}
	if when == BeforeLastWrite {
		// The diagonal has the weight of each token's own write.
		last := own.Weights.EveryNth(writes-1, writes)
		for i := range t.Len {
			last.Row(i)[i] = 0
		}
	}
	t.gates.sumKeys(dst, earlier, &own)
	return earlier
}

// keysByToken returns the keys of all the first token's writes, then those of the next, and so on.
// Even those of a single write are copied, since a kernel goes down their columns several times, and
// the caller's rows may all fall in one set of the cache.
func (p *Part) keysByToken() simd.Mat {
	t, writes := p.tile, len(p.writes)
	keys := p.keyBuffer.Mat(writes*t.Len, t.job.rows)
	if p.gathered < writes {
		p.gathered = writes
		for n, written := range p.writes {
			t.Kernels.Copy(keys.EveryNth(n, writes), written.Mat)
		}
	}
	return keys
}

// StoreGradient stores in the stream dx the [Part.Gradient] at x after all writes, where the
// gradient at the read is scale times the stream y. It does nothing if no result depends on that.
func (p *Part) StoreGradient(dx Stream, x simd.Mat, y Stream, scale float32) {
	t := p.tile
	if !t.Wants(dx, DG) {
		return
	}
	dst := t.Target(&t.buffers.target, dx)
	p.Gradient(dst, x, t.WholeTile(y, scale), AfterWrites)
	t.Store(dx, dst)
}
