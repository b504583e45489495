package scan

import (
	"slices"

	"github.com/linattn/linattn/internal/rule"
	"github.com/linattn/linattn/internal/simd"
)

// A Window shows a rule some consecutive tokens of one head, and moves their rows between the
// streams and scratch. Its matrices have a row for each token in the order of the sweep, so a
// sweep that runs backwards in time reads like one that runs forwards. In a [Step], neighbouring
// heads take the place of the tokens.
type Window struct {
	Len     int // tokens
	Kernels simd.Set

	job       *job
	head      *head
	direction direction
	position  int // of the earliest token in the window
	tokens    int // in the sequence, or in the piece of it
	cols      int // of the state, in this task
	readers   int
	scouting  bool // whether the sweep only takes the state through time: see [spread]

	keyCache keyCache

	// groupTotals has the sum so far of each gradient that neighbouring heads share.
	groupTotals [rule.Vectors]simd.Buffer
}

// moveTo makes the window cover the tokens from start up to end.
func (w *Window) moveTo(start, end int) {
	w.position = start
	w.Len = end - start
	w.keyCache.expire()
}

// Readers returns how many output heads read the state. A forward pass with no O has none.
func (w *Window) Readers() int { return w.readers }

// Scale returns the factor on the output.
func (w *Window) Scale() float32 { return float32(w.job.Scale) }

// NormEpsilon returns the call's argument of that name.
func (w *Window) NormEpsilon() float64 { return w.job.NormEpsilon }

// Has reports whether the call has the operand behind a stream.
func (w *Window) Has(s Stream) bool { return w.job.has(s) }

// Wants reports whether the sweep must compute any of some gradients.
func (w *Window) Wants(gradients ...Stream) bool {
	return !w.scouting && slices.ContainsFunc(gradients, w.job.wants)
}

// Scratch returns a matrix in b that is shaped like the window's rows of a stream. Its memory
// has room for [TileSize]+1 rows.
func (w *Window) Scratch(b *simd.Buffer, like Stream) simd.Mat {
	return b.Mat(TileSize+1, w.Width(like)).Top(w.Len)
}

// Width returns the number of columns that the window shows of a stream.
func (w *Window) Width(s Stream) int {
	layout := &w.job.layouts[s.plain()]
	if layout.byColumns {
		return w.cols
	}
	return layout.width
}

func (w *Window) view(s Stream) *simd.View { return &w.head.views[s.index()] }

// inTime puts the earliest token of m first, or undoes that.
func (w *Window) inTime(m simd.Mat) simd.Mat {
	if w.direction == backwards {
		return m.Reverse()
	}
	return m
}

// span returns the window's first row in a stream, and how many of its rows exist. A row can be
// missing only before the first token, or after the last in a stream from [Stream.Next].
func (w *Window) span(s Stream) (row, rows int) {
	row = w.position
	if s.isNext() {
		row++
	}
	if row < 0 {
		return 0, 0
	}
	return row, min(w.Len, w.tokens-row)
}

// Load copies the window's rows of a stream to dst. What the call lacks loads as zeros.
func (w *Window) Load(dst simd.Mat, s Stream) { w.LoadScaled(dst, s, 1) }

// LoadScaled is like Load, and multiplies by scale.
func (w *Window) LoadScaled(dst simd.Mat, s Stream, scale float32) {
	w.load(dst, s, w.view(s), scale, simd.NegativeZero)
}

// logDecays returns the sum of the window's gates and the head's constant one. It puts that in
// spare, unless the caller's memory has it in rows that are wide enough for a kernel.
func (w *Window) logDecays(spare simd.Mat) simd.Mat {
	if w.head.gamma == 0 && spare.Cols > 1 {
		if gates, ok := w.readable(G); ok {
			return gates
		}
	}
	w.load(spare, G, w.view(G), 1, w.head.gamma)
	return spare
}

// load sets dst = scale·rows + bias, for the rows of a view that is laid out like a stream.
func (w *Window) load(dst simd.Mat, s Stream, view *simd.View, scale, bias float32) {
	row, rows := w.span(s)
	dst = w.inTime(dst)
	if rows > 0 {
		view.LoadAffine(w.Kernels, dst.Top(rows), row, scale, bias)
	}
	if rows < w.Len {
		w.Kernels.Fill(dst.RowRange(rows, w.Len-rows), 0)
	}
}

// Rows returns the window's rows of a stream, for a caller that reads them once. If they are
// float32 it returns the caller's memory, where they may be pages apart. Otherwise it loads
// them into b.
func (w *Window) Rows(b *simd.Buffer, s Stream) simd.Mat {
	if m, ok := w.readable(s); ok {
		return m
	}
	m := w.Scratch(b, s)
	w.Load(m, s)
	return m
}

// readable returns the window's rows of a stream without a copy, if a kernel can read them.
func (w *Window) readable(s Stream) (simd.Mat, bool) {
	row, rows := w.span(s)
	if rows < w.Len {
		return simd.Mat{}, false
	}
	m, ok := w.view(s).Readable(row, rows)
	if !ok {
		return simd.Mat{}, false
	}
	return w.inTime(m), true
}

// Target returns where to compute the window's rows of a stream: in the destination itself if
// possible, and otherwise in b. Either way they must then be passed to Store.
func (w *Window) Target(b *simd.Buffer, s Stream) simd.Mat {
	if m, ok := w.writable(s); ok {
		return m
	}
	return w.Scratch(b, s)
}

// writable returns the window's rows of a stream without a copy, if a kernel can write them.
func (w *Window) writable(s Stream) (simd.Mat, bool) {
	row, rows := w.span(s)
	if rows < w.Len || w.head.shares(s) {
		return simd.Mat{}, false
	}
	m, ok := w.view(s).Writable(row, rows)
	if !ok {
		return simd.Mat{}, false
	}
	return w.inTime(m), true
}

// Store writes the window's rows of a stream, if the call has it. The gradient of an operand
// that several heads share becomes the sum of what they store.
func (w *Window) Store(s Stream, m simd.Mat) {
	if w.head.shares(s) {
		w.addToGroup(s, m)
		return
	}
	target, ok := w.writable(s)
	alreadyThere := ok && target == m
	if !alreadyThere {
		w.store(s, w.view(s), m)
	}
}

// store writes m to the rows of a view that is laid out like a stream.
func (w *Window) store(s Stream, view *simd.View, m simd.Mat) {
	row, rows := w.span(s)
	if rows > 0 {
		view.Store(w.Kernels, row, w.inTime(m).Top(rows))
	}
}
