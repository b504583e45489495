package simd

// Weights returns a float32 matrix of unspecified content in b's memory, for a factor that is
// packed for one product and then dropped. It invalidates what b returned before.
func (b *LargeBuffer) Weights(rows, cols int) Weights {
	return b.encodedWeights(floatEncoding{Float32}, rows, cols)
}

// KeepsFloat32 reports whether w holds any float32 value without rounding it.
func (w *Weights) KeepsFloat32() bool { return w.encoding == floatEncoding{Float32} }

// Panel returns the panel that starts at a column, without its padding. The weights must be
// multiplied in float32, since the other encodings are not matrices of numbers.
func (w *Weights) Panel(col int) View {
	panel := w.encoding.(floatEncoding).view(w.slab(0, col), w.Rows)
	return panel.Columns(0, min(PanelCols, w.Cols-col))
}
