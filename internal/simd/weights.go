package simd

import "unsafe"

// Weights is a matrix that is packed as whole panels once, and stays in its own format.
type Weights struct {
	data       []byte
	format     Format
	Rows, Cols int
}

// WeightRows is how many rows of a panel a product sums at once. Widened, they take
// half of the L1 cache.
const WeightRows = 128

// NewWeights returns a matrix of zeros.
func NewWeights(format Format, rows, cols int) *Weights {
	floats := new(Buffer).Floats((PanelFloats(rows, cols)*format.size() + 3) / 4)
	data := unsafe.Slice((*byte)(unsafe.Pointer(&floats[0])), 4*len(floats))
	return &Weights{data: data, format: format, Rows: rows, Cols: cols}
}

// SetColumns copies src to the columns of w from first on. src has as many rows as w, and its
// format, unless that of w is float32.
func (w *Weights) SetColumns(set Set, first int, src View) {
	for done := 0; done < src.Cols; {
		inPanel := (first + done) % PanelCols
		cols := min(PanelCols-inPanel, src.Cols-done)
		for row := 0; row < w.Rows; row += WeightRows {
			to := w.block(row, first+done-inPanel).Columns(inPanel, cols)
			from := src.Columns(done, cols)
			switch wide, ok := to.Mat(); {
			case !ok:
				copyBits[uint16](&to, &from, row)
			case from.format == Float32 && !from.isTransposed():
				copyBits[uint32](&to, &from, row)
			default:
				from.Load(set, wide, row)
			}
		}
		done += cols
	}
}

// copyBits fills dst from the rows of src that start at first. Both have elements of type E.
func copyBits[E uint16 | uint32](dst, src *View, first int) {
	to := matrix[E]{p: (*E)(dst.p), Stride: dst.down}
	for j := range dst.Cols {
		from := matrix[E]{p: (*E)(src.at(first, j)), Stride: src.down}
		for i := range dst.Rows {
			*to.at(i, j) = *from.at(i, 0)
		}
	}
}

// block returns up to WeightRows rows of the panel that starts at a column.
func (w *Weights) block(row, col int) View {
	p := unsafe.Pointer(&w.data[(col*w.Rows+row*PanelCols)*w.format.size()])
	return View{p, w.format, min(WeightRows, w.Rows-row), PanelCols, PanelCols, 1}
}

// AddMulWeights sets c += a·w, for the panel of w that starts at col and as many of its
// rows from row on as a has columns. c is a whole panel wide, and row is a multiple of
// [WeightRows]. The bits of a result do not depend on how many rows c has.
func (m *Multiplier) AddMulWeights(c, a Mat, w *Weights, row, col int, scratch *Buffer) {
	// Below this many rows, widening the weights for each register tile costs less than storing them.
	const manyRows = 32
	const ahead = 16 << 10 // bytes of weights to prefetch
	for i := 0; i < a.Cols; i += WeightRows {
		block := w.block(row+i, col)
		left, packed := a.Columns(i, block.Rows), halves{(*uint16)(block.p), block.Rows, PanelCols, PanelCols}
		switch right, ok := block.Mat(); {
		case ok:
			m.AddMul(c, left, right)
		case c.Rows >= manyRows:
			right = MatOf(scratch.Floats(WeightRows*PanelCols), block.Rows, PanelCols, PanelCols)
			block.Load(m.Kernels, right, 0)
			m.AddMul(c, left, right)
		case w.format == BFloat16:
			m.Kernels.mulBF16(c, left, packed, keep, ahead)
		default:
			m.Kernels.mulF16(c, left, packed, keep, ahead)
		}
	}
}

func mulBF16Go(c, a Mat, b halves, decay factor, _ int) { mulHalvesGo(c, a, b, decay, BFloat16) }
func mulF16Go(c, a Mat, b halves, decay factor, _ int)  { mulHalvesGo(c, a, b, decay, Float16) }

func mulHalvesGo(c, a Mat, b halves, decay factor, format Format) {
	var wide [WeightRows * PanelCols]float32
	for i, bits := range unsafe.Slice(b.p, b.Rows*PanelCols) {
		wide[i] = format.Widen(bits)
	}
	mulGo(c, a, MatOf(wide[:], b.Rows, PanelCols, PanelCols), decay, nil, 0)
}
