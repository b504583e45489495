package checkpoint

import (
	"errors"
	"sync"

	"github.com/linattn/linattn/internal/checkpoint/gguf"
	"github.com/linattn/linattn/internal/checkpoint/safetensors"
	"github.com/linattn/linattn/internal/simd"
)

// quantisedType returns nil unless a tensor has one of GGUF's quantised types.
func quantisedType(entry safetensors.Entry) *gguf.Type {
	if _, isFloat := formats[entry.Type]; isFloat {
		return nil
	}
	if t := gguf.TypeNamed(string(entry.Type)); t.IsQuantised() {
		return t
	}
	return nil
}

// Coding returns how a tensor is quantised. It is zero if the tensor is not, or cannot be found.
func (w *Weights) Coding(name string) simd.Coding {
	if !w.tensors.mayBeQuantised {
		return simd.Coding{}
	}
	entry, _ := w.tensors.Entry(w.prefix + name) // Reading the tensor will report any error.
	if t := quantisedType(entry); t != nil {
		return t.Coding
	}
	return simd.Coding{}
}

// ReadCodes is [Weights.Read] for a quantised tensor, whose weights it passes on without widening them.
func (w *Weights) ReadCodes(name string, shape []int, use func(first int, band *simd.Codes) error) error {
	return w.readBands(name, shape, func(m *storedMatrix, first int) bandResult { return m.readCodes(first, use) })
}

var codeBuffers = sync.Pool{New: func() any { return new(simd.Codes) }}

// readCodes passes the band that starts at a row to use.
func (m *storedMatrix) readCodes(first int, use func(first int, band *simd.Codes) error) bandResult {
	if m.quantised == nil {
		return bandResult{err: errors.New("is not quantised")}
	}
	return m.readStored(first, func(data []byte) error {
		codes := codeBuffers.Get().(*simd.Codes)
		defer codeBuffers.Put(codes)
		m.quantised.Unpack(codes, data, m.cols)
		return use(first, codes)
	})
}

// readWidened is readCodes for a reader of float32.
func (m *storedMatrix) readWidened(first int, use func(first int, band simd.View) error) bandResult {
	return m.readCodes(first, func(first int, band *simd.Codes) error {
		buffer := bandBuffers.Get().(*simd.Buffer)
		defer bandBuffers.Put(buffer)
		weights := simd.RowOf(buffer.Floats(band.Outputs*band.Inputs)).Split(0, band.Inputs)
		band.Decode(weights)
		return use(first, simd.AsView(weights))
	})
}
