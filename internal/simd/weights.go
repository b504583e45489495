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

// PackWeights returns a copy of a view.
func PackWeights(src View) *Weights {
	w := &Weights{format: src.format, Rows: src.Rows, Cols: src.Cols}
	floats := new(Buffer).Floats((PanelFloats(w.Rows, w.Cols)*w.format.size() + 3) / 4)
	w.data = unsafe.Slice((*byte)(unsafe.Pointer(&floats[0])), 4*len(floats))
	if w.format == Float32 {
		pack[uint32](w, &src)
	} else {
		pack[uint16](w, &src)
	}
	return w
}

func pack[E uint16 | uint32](w *Weights, src *View) {
	for col := 0; col < w.Cols; col += PanelCols {
		for row := 0; row < w.Rows; row += WeightRows {
			block := w.block(row, col)
			to := matrix[E]{(*E)(block.p), block.Rows, PanelCols, PanelCols}
			for j := range min(PanelCols, w.Cols-col) {
				from := matrix[E]{(*E)(src.at(row, col+j)), block.Rows, 1, src.down}
				for i := range block.Rows {
					*to.at(i, j) = *from.at(i, 0)
				}
			}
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
