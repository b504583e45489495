package scan

import (
	"github.com/linattn/linattn/internal/call"
	"github.com/linattn/linattn/internal/simd"
)

// A Tile is a pass's window on up to [TileSize] tokens of one head. Its matrices
// have a row for each token in the order of the sweep, so a pass that runs
// backwards in time reads like one that runs forwards.
type Tile struct {
	Len int // tokens

	job       *job
	head      *head
	direction direction
	position  int // of the earliest token
	lead      int
	widths    [streams]int // the job's, for the task's columns
	readers   int
	loads     int // counts the times that any Keys have been filled
	earlier   int // the loads before this tile

	gates     gates
	writes    []write
	step      step
	borrowers []*Keys

	withTerms  bool // whether the sweep gathers the terms of the gates' gradient
	addedTerms bool // this tile has some

	mul simd.Multiplier
	scratch
}

// scratch holds nothing from one tile to the next, so a worker's heads share it.
type scratch struct {
	spareKeys, keyResult simd.Mat // [tile,K]
	scaledRows           [TileSize]float32
	sharedWrites         writeBuffers
	wholeState           simd.Panels // S at a checkpoint

	panelBuffer, spareBuffer, keyResultBuffer, valueResultBuffer, weightBuffer, termBuffer simd.Buffer
	transposedBuffer, columnBuffer, pastWeightBuffer, ownBuffer, targetBuffer              simd.Buffer
	totals                                                                                 [call.Inputs]simd.Buffer
}

func (t *Tile) resize() {
	j := t.job
	t.spareKeys, t.keyResult = t.spareBuffer.Mat(TileSize, j.K), t.keyResultBuffer.Mat(TileSize, j.K)
	t.gates.resize(j.GateWidth)
}

// moveTo makes the tile cover the positions from start up to end.
func (t *Tile) moveTo(start, end int) { t.position, t.Len, t.earlier = start, end-start, t.loads }

// Readers returns how many output heads read the state: none, in a forward pass with no O.
func (t *Tile) Readers() int { return t.readers }

// Scale returns the factor on the output.
func (t *Tile) Scale() float32 { return float32(t.job.Scale) }

// NormEpsilon returns the call's argument of that name.
func (t *Tile) NormEpsilon() float64 { return t.job.NormEpsilon }

// Has reports whether the call has the operand behind a stream.
func (t *Tile) Has(s Stream) bool { return t.job.operand(s).Present() }

// Wants reports whether the call needs any of some gradients.
func (t *Tile) Wants(gradients ...Stream) bool {
	for _, s := range gradients {
		if t.job.wants(s) {
			return true
		}
	}
	return false
}

// Carry returns a row of values that the head keeps from one tile to the next. It
// is zero at the start of a sweep.
func (t *Tile) Carry() simd.Mat { return t.head.carry }

// Scratch returns a matrix in b that is shaped like the tile's rows of a stream.
// There is room after it for [TileSize]+1 rows in all.
func (t *Tile) Scratch(b *simd.Buffer, like Stream) simd.Mat {
	return b.Mat(TileSize+1, t.widths[like.first()]).Top(t.Len)
}

// delay returns the position of a stream's first row.
func (t *Tile) delay(s Stream) int {
	if s == A || s == DA || s.isScratch() {
		return 0
	}
	return t.lead
}

// inTime returns m with its earliest token first.
func (t *Tile) inTime(m simd.Mat) simd.Mat {
	if t.direction == backwards {
		return m.Reverse()
	}
	return m
}

// span returns the tile's first row in a stream, and how many of its rows the
// stream has. Only a lead token, or the last one after it, can be missing.
func (t *Tile) span(s Stream) (row, n int) {
	if row = t.position - t.delay(s); row < 0 {
		return 0, 0
	}
	if view := &t.head.rows[s]; !view.Absent() {
		return row, min(t.Len, view.Rows-row)
	}
	return row, t.Len
}

// Load copies the tile's rows of a stream to dst. What the call lacks loads as zeros.
func (t *Tile) Load(dst simd.Mat, s Stream) { t.LoadScaled(dst, s, 1) }

// LoadScaled is like Load, and multiplies by scale.
func (t *Tile) LoadScaled(dst simd.Mat, s Stream, scale float32) {
	t.load(dst, s, &t.head.rows[s], scale, simd.NegativeZero)
}

func (t *Tile) load(dst simd.Mat, s Stream, view *simd.View, scale, bias float32) {
	row, n := t.span(s)
	if dst = t.inTime(dst); n > 0 {
		view.LoadAffine(dst.Top(n), row, scale, bias)
	}
	if n < t.Len {
		simd.Fill(dst.RowRange(n, t.Len-n), 0)
	}
}

// Rows returns the tile's rows of a stream for a single look: where they lie if
// their layout allows, and otherwise loaded into b. They may be pages apart.
func (t *Tile) Rows(b *simd.Buffer, s Stream) simd.Mat {
	if row, n := t.span(s); n == t.Len {
		if m, ok := t.head.rows[s].Readable(row, n); ok {
			return t.inTime(m)
		}
	}
	m := t.Scratch(b, s)
	t.Load(m, s)
	return m
}

// Target returns where to compute the tile's rows of a stream: in their place if
// possible, and otherwise in b. Either way they must then be passed to Store.
func (t *Tile) Target(b *simd.Buffer, s Stream) simd.Mat {
	if m, ok := t.place(s); ok {
		return m
	}
	return t.Scratch(b, s)
}

func (t *Tile) place(s Stream) (simd.Mat, bool) {
	if row, n := t.span(s); n == t.Len && !t.head.isShared(s) {
		if m, ok := t.head.rows[s].Writable(row, n); ok {
			return t.inTime(m), true
		}
	}
	return simd.Mat{}, false
}

// Store writes the tile's rows of a stream, if the call has it. The gradient of an
// operand that several heads share becomes the sum of what they store.
func (t *Tile) Store(s Stream, m simd.Mat) {
	if t.head.isShared(s) {
		t.addToGroup(s, m)
	} else if place, ok := t.place(s); !ok || place != m {
		t.store(s, &t.head.rows[s], m)
	}
}

func (t *Tile) store(s Stream, view *simd.View, m simd.Mat) {
	if row, n := t.span(s); n > 0 {
		view.Store(row, t.inTime(m).Top(n))
	}
}
