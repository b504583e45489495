package dump

import (
	"slices"

	"github.com/linattn/linattn/internal/check/measure"
	"github.com/linattn/linattn/internal/checkpoint/safetensors"
	"github.com/linattn/linattn/internal/operand"
	"github.com/linattn/linattn/tensor"
)

// Values is a floating-point tensor in the type that it was stored in. Keeping that type, and
// widening a slice at a time, holds the checker's memory near the size of the file.
type Values interface {
	Shape() []int
	Slice(axis, lo, hi int) Values
	// Wide returns a contiguous copy in float64.
	Wide() *tensor.Tensor[float64]
	// Smallest returns the least size of element that the type holds accurately.
	Smallest() float64
	// All reports whether every element passes a test. On a slice, it would also test the
	// elements that lie in between.
	All(test func(float64) bool) bool

	permute(axes ...int) Values
	bind(o *operand.Operand, name string)
}

// ValuesOf returns a tensor as Values.
func ValuesOf[E tensor.Float](t *tensor.Tensor[E]) Values { return stored[E]{t} }

type stored[E tensor.Float] struct{ t *tensor.Tensor[E] }

func (s stored[E]) Shape() []int                         { return s.t.Shape() }
func (s stored[E]) Slice(axis, lo, hi int) Values        { return ValuesOf(s.t.Slice(axis, lo, hi)) }
func (s stored[E]) Wide() *tensor.Tensor[float64]        { return tensor.Convert[float64](s.t) }
func (s stored[E]) Smallest() float64                    { return measure.Smallest[E]() }
func (s stored[E]) permute(axes ...int) Values           { return ValuesOf(s.t.Permute(axes...)) }
func (s stored[E]) bind(o *operand.Operand, name string) { operand.Bind(o, name, s.t) }

func (s stored[E]) All(test func(float64) bool) bool {
	const blockSize = 4096 // elements to widen at a time
	for block := range slices.Chunk(s.t.Raw(), blockSize) {
		t, _ := tensor.FromSlice(block, len(block)) // cannot fail, since the shape fits
		for _, x := range tensor.Convert[float64](t).Data() {
			if !test(x) {
				return false
			}
		}
	}
	return true
}

// as returns v with elements of type E, without a copy if it already has them. It returns nil for nil.
func as[E tensor.Float](v Values) *tensor.Tensor[E] {
	switch s := v.(type) {
	case nil:
		return nil
	case stored[E]:
		return s.t
	}
	return tensor.Convert[E](v.Wide())
}

func load(e safetensors.Entry) (Values, error) {
	switch e.Type {
	case safetensors.F64:
		return loadAs[float64](e)
	case safetensors.F16:
		return loadAs[tensor.Float16](e)
	case safetensors.BF16:
		return loadAs[tensor.BFloat16](e)
	}
	return loadAs[float32](e)
}

func loadAs[E tensor.Float](e safetensors.Entry) (Values, error) {
	t, err := safetensors.Load[E](e)
	return ValuesOf(t), err
}

func isFloat(e safetensors.Entry) bool {
	switch e.Type {
	case safetensors.F64, safetensors.F32, safetensors.F16, safetensors.BF16:
		return true
	}
	return false
}
