package checkpoint

import (
	"fmt"
	"io"
	"slices"

	"github.com/linattn/linattn/internal/checkpoint/safetensors"
	"github.com/linattn/linattn/internal/operand"
	"github.com/linattn/linattn/internal/simd"
)

// A SlotPlan says where each tensor of a saved slot is to go. A tensor that is missing, or that has
// another type or shape than the plan gives it, makes [ReadSlot] fail. So a caller can list its tensors
// straight down.
type SlotPlan struct {
	header  *safetensors.Header
	readers map[string]func(data io.Reader) error // by the name of a tensor
	err     error                                 // the first
}

// Has reports whether the slot has a tensor.
func (p *SlotPlan) Has(name string) bool { return p.header.Record(name).Type != "" }

// Rows returns the length of a tensor's first axis, or 0 if it has none. That is only the file's claim,
// so no memory may be set aside for it before [SlotPlan.Bands] has passed those rows on.
func (p *SlotPlan) Rows(name string) int {
	shape := p.header.Record(name).Shape
	if len(shape) == 0 {
		return 0
	}
	return shape[0]
}

// Float32s has a tensor read into dst, which must have just as many elements.
func (p *SlotPlan) Float32s(dst []float32, name string, shape ...int) {
	p.add(name, safetensors.F32, shape, func(data io.Reader) error { return safetensors.ReadElements(data, dst) })
}

// Float64s is [SlotPlan.Float32s] for a tensor of float64.
func (p *SlotPlan) Float64s(dst []float64, name string, shape ...int) {
	p.add(name, safetensors.F64, shape, func(data io.Reader) error { return safetensors.ReadElements(data, dst) })
}

// Int64s is [SlotPlan.Float32s] for a tensor of int64.
func (p *SlotPlan) Int64s(dst []int64, name string, shape ...int) {
	p.add(name, safetensors.I64, shape, func(data io.Reader) error { return safetensors.ReadElements(data, dst) })
}

// Bands has a matrix of float32 passed to use as it arrives, in bands of rows and in order. Each call
// gets the index of the band's first row. The band is valid only during that call.
func (p *SlotPlan) Bands(name string, rows, cols int, use func(first int, band simd.Mat)) {
	p.add(name, safetensors.F32, []int{rows, cols}, func(data io.Reader) error {
		buffer := bandBuffers.Get().(*simd.Buffer)
		defer bandBuffers.Put(buffer)
		bandRows := max(bandBytes/(float32Size*cols), 1)
		for first := 0; first < rows; first += bandRows {
			n := min(bandRows, rows-first)
			band := buffer.Floats(n * cols)[:n*cols]
			if err := safetensors.ReadElements(data, band); err != nil {
				return err
			}
			use(first, simd.MatOf(band, n, cols, cols))
		}
		return nil
	})
}

func (p *SlotPlan) add(name string, dtype safetensors.Type, shape []int, read func(data io.Reader) error) {
	saved := p.header.Record(name)
	switch {
	case p.err != nil:
	case saved.Type == "":
		p.err = fmt.Errorf("%w: the saved %s is missing, want %s %v", operand.ErrShape, name, dtype, shape)
	case saved.Type != dtype || !slices.Equal(saved.Shape, shape):
		p.err = fmt.Errorf("%w: the saved %s is %.20s %v, want %s %v",
			operand.ErrShape, name, saved.Type.Printable(), saved.Shape, dtype, shape)
	default:
		p.readers[name] = read
	}
}

// read sends a tensor to its place, unless the plan has failed or has no use for it.
func (p *SlotPlan) read(name string, data io.Reader) error {
	read := p.readers[name]
	if p.err != nil || read == nil {
		return nil
	}
	return read(data)
}
