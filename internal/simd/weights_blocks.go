package simd

import "unsafe"

// blockRows is the number of rows from which the int8 matrix instruction wins back the pairing of the weights.
const blockRows = 24

// pairWordsGo swaps the odd columns of each even row of a panel with the even columns of the next row, from src
// into dst, which may be the same. A column's two words are then neighbours, as the matrix instruction needs.
// Doing it twice gives src again.
func pairWordsGo(dst Mat, src *uint32) {
	from, to := panelOf[uint32]((*byte)(unsafe.Pointer(src)), dst.Rows), wordsAs[uint32](dst)
	for k := 0; k < dst.Rows; k += 2 {
		upper, lower := to.Row(k), to.Row(k+1)
		copy(upper, from.Row(k))
		copy(lower, from.Row(k+1))
		for col := 0; col < PanelCols; col += 2 {
			upper[col+1], lower[col] = lower[col], upper[col+1]
		}
	}
}

// mulBlocksGo is mulCodes8Go for an even number of rows, and bytes whose words have been paired.
func mulBlocksGo(dst, addend, x, scales Mat, _ *float32, _ uintptr, _ int, w slabCodes, _ float32) {
	var unpaired [slabWords * PanelCols]float32
	words := MatOf(unpaired[:], x.Cols, PanelCols, PanelCols)
	pairWordsGo(words, w.codes)
	w.codes = wordsAs[uint32](words).p
	mulCodesGo(8, dst, addend, x, scales, w)
}
