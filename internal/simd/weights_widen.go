package simd

import (
	"iter"
	"unsafe"
)

// Outputs yields the weights of the panel that starts at a column, in float32 and as the encoding has rounded
// them. Each view has a row for each of the panel's outputs, and a column for each input from the index that comes
// with it. That index is a multiple of [PanelCols]. A view lasts until the next is made.
func (w *Weights) Outputs(set Set, col int, scratch *Scratch) iter.Seq2[int, View] {
	return func(yield func(int, View) bool) {
		for slab := range w.slabs {
			first, inputs := w.inputsOf(slab)
			outputs := w.encoding.outputs(set, w.slab(slab, col), inputs, scratch)
			if w.rotation != nil {
				plain := scratch.sums.Mat(outputs.Rows, outputs.Cols)
				outputs.Load(set, plain, 0)
				w.rotation.undo(set, plain, first)
				outputs = AsView(plain)
			}
			outputs = outputs.RowRange(0, min(PanelCols, w.Cols-col))
			if !yield(first, outputs.Columns(0, min(inputs, w.Rows-first))) {
				return
			}
		}
	}
}

func (e floatEncoding) outputs(set Set, slab *byte, inputs int, scratch *Scratch) View {
	stored := e.view(slab, inputs)
	if e.format == Float32 {
		return stored.Transposed()
	}
	wide := scratch.converted.panel(inputs) // Only float32 can be transposed quickly.
	stored.Load(set, wide, 0)
	return AsView(wide).Transposed()
}

func (e pairEncoding) outputs(set Set, slab *byte, inputs int, scratch *Scratch) View {
	words := scratch.converted.Mat(PanelCols, e.words(inputs))
	set.Transpose(words, panelOf[float32](slab, words.Cols))
	return ViewOf(unsafe.Pointer(words.p), BFloat16, PanelCols, inputs, 2*words.Stride, 1)
}

func (s *codeSlabs) outputs(_ Set, slab *byte, inputs int, scratch *Scratch) View {
	return AsView(s.widen(slab, inputs, scratch)).Transposed()
}
