package simd

import "unsafe"

// Weights returns a float32 matrix of unspecified content in b's memory, for a factor that is
// packed for one product and then dropped. It invalidates what b returned before.
func (b *Buffer) Weights(rows, cols int) Weights {
	floats := b.Floats(PanelFloats(rows, cols))
	data := unsafe.Slice((*byte)(unsafe.Pointer(&floats[0])), Float32.size()*len(floats))
	return Weights{data: data, format: Float32, Rows: rows, Cols: cols}
}

// Panel returns the panel that starts at a column, without its padding.
func (w *Weights) Panel(col int) View {
	panel := w.block(0, col)
	panel.Rows, panel.Cols = w.Rows, min(PanelCols, w.Cols-col)
	return panel
}
