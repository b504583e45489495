package simd

import "unsafe"

// MoveTo gives w new memory, of exactly the size that it needs.
func (w *Weights) MoveTo(allocate func(floats int) []float32) {
	memory := allocate(len(w.data) / floatSize)
	w.data = unsafe.Slice((*byte)(unsafe.Pointer(&memory[0])), len(w.data))
}

// MoveTo gives x new memory, of exactly the size that it needs.
func (x *Inputs) MoveTo(allocate func(floats int) []float32) {
	x.words.p = &allocate(x.words.Rows * x.words.Stride)[0]
}

// SumsStrands reports whether each strand of the inputs to w has a scale of its own.
func (w *Weights) SumsStrands() bool {
	e, isInteger := w.encoding.(*integerEncoding)
	return isInteger && e.features.Has(strandSums)
}
