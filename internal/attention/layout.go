package attention

import (
	"unsafe"

	"github.com/linattn/linattn/internal/simd"
)

// PageTokens is the number of tokens whose keys and values one page holds.
const PageTokens = bandKeys

// A Layout says where the keys and values of one layer lie in a page. From Start on, each head has
// these, one after another:
//
//	float32: keys [token][width], values [token][width]
//	float16: keys [width][token], their scales and norms [token], values [token][width], their scales [token]
type Layout struct {
	Heads                int // of the keys, and of the values
	KeyWidth, ValueWidth int
	Start                int // in floats, so that layers can share a page

	// IsFloat16 halves the page. The scales bring each token's row into float16's range. A step spends
	// its time on the keys, so those are kept as it needs them.
	IsFloat16 bool
}

// Floats returns how much of a page the layer takes.
func (l Layout) Floats() int { return l.Heads * l.headFloats() }

func (l Layout) headFloats() int {
	elements := PageTokens * (l.KeyWidth + l.ValueWidth)
	if !l.IsFloat16 {
		return elements
	}
	const scalesAndNorms = 3 * PageTokens
	return elements/2 + scalesAndNorms
}

// head returns the room for one head in a page.
func (l Layout) head(page []float32, head int) (keys, values vectors) {
	room := page[l.Start+head*l.headFloats():][:l.headFloats()]
	take := func(floats int) []float32 {
		taken := room[:floats]
		room = room[len(taken):]
		return taken
	}
	if !l.IsFloat16 {
		keys.View = rowsIn(take(PageTokens*l.KeyWidth), simd.Float32, PageTokens, l.KeyWidth)
		values.View = rowsIn(take(PageTokens*l.ValueWidth), simd.Float32, PageTokens, l.ValueWidth)
		return keys, values
	}
	keys.View = rowsIn(take(PageTokens*l.KeyWidth/2), simd.Float16, l.KeyWidth, PageTokens).Transposed()
	keys.scales = take(PageTokens)
	keys.norms = take(PageTokens)
	values.View = rowsIn(take(PageTokens*l.ValueWidth/2), simd.Float16, PageTokens, l.ValueWidth)
	values.scales = take(PageTokens)
	return keys, values
}

// rowsIn returns a matrix of some format that fills the room, one row after another.
func rowsIn(room []float32, format simd.Format, rows, cols int) simd.View {
	return simd.ViewOf(unsafe.Pointer(&room[0]), format, rows, cols, cols, 1)
}

// Write copies keys and values into a sequence's pages, as its tokens from position on. Both have a row for
// each token, with the heads side by side. Either may have no rows, and is then left out.
func (l Layout) Write(kernels simd.Set, pages [][]float32, position int, keys, values simd.Mat) {
	l.match(pages, position, keys, values, func(paged vectors, plain simd.Mat) { paged.store(kernels, plain) })
}

// Read is the inverse of [Layout.Write]. Writing what it gives leaves the pages as they are.
func (l Layout) Read(kernels simd.Set, pages [][]float32, position int, keys, values simd.Mat) {
	l.match(pages, position, keys, values, func(paged vectors, plain simd.Mat) {
		paged.Load(kernels, plain, 0)
		paged.scale(kernels, plain)
	})
}

// match calls use with each piece of the keys and the values, and with its place in the pages.
func (l Layout) match(pages [][]float32, position int, keys, values simd.Mat, use func(vectors, simd.Mat)) {
	rows := max(keys.Rows, values.Rows)
	for done := 0; done < rows; {
		page, row := pages[(position+done)/PageTokens], (position+done)%PageTokens
		n := min(PageTokens-row, rows-done)
		for head := range l.Heads {
			pageKeys, pageValues := l.head(page, head)
			if keys.Rows > 0 {
				use(pageKeys.rowRange(row, n), headOf(keys, head, l.KeyWidth).RowRange(done, n))
			}
			if values.Rows > 0 {
				use(pageValues.rowRange(row, n), headOf(values, head, l.ValueWidth).RowRange(done, n))
			}
		}
		done += n
	}
}

// headOf returns one head of a matrix that has its heads side by side.
func headOf(m simd.Mat, head, width int) simd.Mat { return m.Columns(head*width, width) }
