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
	earlier, ownWeights := p.sumEarlier(y)
	visible := p.writes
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
	return earlier
}

// sumEarlier returns Sₜ·y[t] for each token, without that token's own writes. Row n
// of ownWeights has the factors with which the keys of write n would add those.
func (p *Part) sumEarlier(y simd.Mat) (sum, ownWeights simd.Mat) {
	t := p.tile
	sum = t.keyScratch(&t.buffers.keySums)
	p.state.readTransposed(t, sum, y)
	factors := t.gates.sinceStart(sum, sum).rowFactors
	if len(p.writes) == 0 {
		t.Kernels.ScaleRows(sum, factors, sum)
	}

	weights := t.pairScratch(1)
	ownWeights = t.buffers.ownWeights.Mat(len(p.writes), t.Len)
	for n, w := range p.writes {
		t.Kernels.Scores(weights, padded(y), padded(w.values))
		// The diagonal has the weight of each token's own write.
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
