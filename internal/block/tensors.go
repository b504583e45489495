package block

import (
	"unsafe"

	"github.com/linattn/linattn/internal/work"
	"github.com/linattn/linattn/tensor"
)

// spareRows follow each value, so that a tensor over any of its columns lies within its memory.
const spareRows = 1

// A tensorCache makes the tensors that package nn takes. A pass asks for the same ones in the
// same order whenever its batch has the same size, and then they are not made again.
type tensorCache struct {
	entries []cachedTensor
	next    int
}

type cachedTensor struct {
	value  Value
	tensor *tensor.Tensor[float32]
}

func (c *tensorCache) rewind() { c.next = 0 }

// of returns a tensor over a value's memory.
func (c *tensorCache) of(v Value) *tensor.Tensor[float32] {
	c.entries = work.Grown(c.entries, c.next+1)
	entry := &c.entries[c.next]
	c.next++
	if entry.value != v {
		m := v.Mat
		memory := unsafe.Slice(&m.Row(0)[0], m.Rows*m.Stride)
		rows, _ := tensor.FromSlice(memory, m.Rows, m.Stride) // the shape is that of the memory
		entry.value, entry.tensor = v, rows.Slice(1, 0, m.Cols)
	}
	return entry.tensor
}
