package attention

import (
	"math"
	"unsafe"

	"github.com/linattn/linattn/internal/simd"
)

// PageTokens is the number of tokens whose keys and values one page holds.
const PageTokens = bandKeys

// A Layout says where the keys and values of one layer lie in a page. From Start on, each head
// has its keys and then its values, both with a row for each token.
type Layout struct {
	Heads                int // of the keys, and of the values
	KeyWidth, ValueWidth int
	Start                int // in floats, so that layers can share a page

	// IsHalved stores the rows in float16. After them comes a scale for each, so that none overflows or vanishes.
	IsHalved bool
}

// Floats returns how much of a page the layer takes.
func (l Layout) Floats() int { return l.Heads * (l.floatsOf(l.KeyWidth) + l.floatsOf(l.ValueWidth)) }

// floatsOf returns the room that one head's keys or values take.
func (l Layout) floatsOf(width int) int {
	if l.IsHalved {
		return PageTokens*width/2 + PageTokens
	}
	return PageTokens * width
}

// head returns the room for one head in a page.
func (l Layout) head(page []float32, head int) (keys, values vectors) {
	room := page[l.Start+head*l.Floats()/l.Heads:]
	return l.vectorsIn(room, l.KeyWidth), l.vectorsIn(room[l.floatsOf(l.KeyWidth):], l.ValueWidth)
}

func (l Layout) vectorsIn(room []float32, width int) vectors {
	room = room[:l.floatsOf(width)]
	v, format := vectors{}, simd.Float32
	if l.IsHalved {
		v.scales, format = room[len(room)-PageTokens:], simd.Float16
	}
	v.View = simd.ViewOf(unsafe.Pointer(&room[0]), format, PageTokens, width, width, 1)
	return v
}

func (v vectors) rowRange(first, n int) vectors {
	v.View = v.RowRange(first, n)
	if v.scales != nil {
		v.scales = v.scales[first:][:n]
	}
	return v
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

func (v vectors) store(kernels simd.Set, src simd.Mat) {
	if v.scales == nil {
		v.Store(kernels, 0, src)
	}
	for i := range v.scales {
		v.scales[i] = scaleFor(src.Row(i))
		v.StoreScaled(kernels, i, src.RowRange(i, 1), 1/v.scales[i])
	}
}

// scaleFor returns a power of two that brings a row into the range of float16. That is 1 for nearly every row.
func scaleFor(row []float32) float32 {
	const (
		leastExponent, greatestExponent = -7, 15
		levels                          = 1 << 11 // of a float16's fraction
	)
	var largestBits uint32
	for _, x := range row {
		largestBits = max(largestBits, math.Float32bits(x)&^(1<<31))
	}
	fraction, exponent := math.Frexp(float64(math.Float32frombits(largestBits)))
	if math.RoundToEven(fraction*levels) == levels {
		exponent++ // The row gets the scale that it would get again once it has been rounded.
	}
	if leastExponent <= exponent && exponent <= greatestExponent {
		return 1
	}
	return float32(math.Ldexp(1, max(exponent-greatestExponent, -126)))
}

// scale multiplies the rows that were loaded from v by their scales.
func (v vectors) scale(kernels simd.Set, loaded simd.Mat) {
	for i, scale := range v.scales[:min(len(v.scales), loaded.Rows)] {
		if scale != 1 {
			kernels.Scale(loaded.RowRange(i, 1), loaded.RowRange(i, 1), scale)
		}
	}
}
