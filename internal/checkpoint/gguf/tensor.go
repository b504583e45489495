package gguf

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"fmt"
	"io"
	"math"
	"slices"
	"sync"

	"github.com/linattn/linattn/internal/checkpoint/safetensors"
	"github.com/linattn/linattn/internal/simd"
)

// A Tensor is one of a file's, or is made from those. Making one reads nothing. If that fails, the result and
// all that is made from it carry the error to [Scope.Put]. Its rows lie along its first axis.
type Tensor struct {
	Type  *Type
	Shape []int // with the columns last, as in PyTorch

	name string // in the file
	data *io.SectionReader
	err  error
}

// Entry returns the tensor as an entry of a safetensors file, with the name of its type.
func (t Tensor) Entry() safetensors.Entry {
	return safetensors.FromReader(safetensors.Type(t.Type.Name), t.Shape, t.data)
}

// Rows returns the length of the first axis.
func (t Tensor) Rows() int { return t.Shape[0] }

func (t Tensor) cols() int { return t.Shape[len(t.Shape)-1] }

// Elements returns how many weights there are.
func (t Tensor) Elements() int64 {
	elements := int64(1)
	for _, length := range t.Shape {
		elements *= int64(length)
	}
	return elements
}

func failed(err error) Tensor { return Tensor{Type: f32, Shape: []int{1}, err: err} }

func (t Tensor) misfit() Tensor {
	err := fmt.Errorf("the tensor %s has shape %v, which does not fit the metadata", t.name, t.Shape)
	return failed(cmp.Or(t.err, err))
}

// Reshape returns the same weights in another shape. A quantised tensor must keep its columns.
func (t Tensor) Reshape(shape ...int) Tensor {
	reshaped := t
	reshaped.Shape = shape
	cutsPackets := t.Type.IsQuantised() && reshaped.cols() != t.cols()
	if reshaped.Elements() != t.Elements() || slices.Min(shape) < 1 || cutsPackets {
		return t.misfit()
	}
	return reshaped
}

// Split returns the rows in pieces of some heights, which must add up to all of them.
func (t Tensor) Split(heights ...int) []Tensor {
	var rows int64
	for _, height := range heights {
		rows += int64(height)
	}
	if rows == 1 && t.Rows() != 1 {
		t.Shape = append([]int{1}, t.Shape...) // llama.cpp leaves out a first axis of length 1.
	}
	if t.err != nil || rows != int64(t.Rows()) || slices.Min(heights) < 1 {
		return slices.Repeat([]Tensor{t.misfit()}, len(heights))
	}
	var pieces []Tensor
	var offset int64
	for _, height := range heights {
		piece := t
		piece.Shape = append([]int{height}, t.Shape[1:]...)
		piece.data = io.NewSectionReader(t.data, offset, t.Type.Bytes(piece.Elements()))
		offset += piece.data.Size()
		pieces = append(pieces, piece)
	}
	return pieces
}

// Unstack returns each of so many tensors that lie along the first axis.
func (t Tensor) Unstack(count int) []Tensor {
	pieces := t.Split(slices.Repeat([]int{1}, count)...)
	for i := range pieces {
		if len(pieces[i].Shape) > 1 {
			pieces[i].Shape = pieces[i].Shape[1:]
		}
	}
	return pieces
}

// floats reads the weights.
func (t Tensor) floats() ([]float32, error) {
	if t.err != nil {
		return nil, t.err
	}
	if t.Elements() > math.MaxInt32/4 {
		return nil, t.misfit().err
	}
	if !t.Type.IsQuantised() {
		loaded, err := safetensors.Load[float32](t.Entry())
		if err != nil {
			return nil, err
		}
		return loaded.Data(), nil
	}
	stored := make([]byte, t.data.Size())
	if n, err := t.data.ReadAt(stored, 0); n < len(stored) {
		return nil, err
	}
	var codes simd.Codes
	t.Type.Unpack(&codes, stored, int(t.Elements()))
	weights := make([]float32, t.Elements())
	codes.Decode(simd.RowOf(weights))
	return weights, nil
}

// Map returns a function of each weight, in float32.
func (t Tensor) Map(f func(weight float64) float64) Tensor {
	return Compute(t.Shape, []Tensor{t}, func(dst []float32, inputs [][]float32) {
		for i, weight := range inputs[0] {
			dst[i] = float32(f(float64(weight)))
		}
	})
}

// Compute returns a tensor in float32, which is filled from the weights of some others when it is first read.
// It must have no more weights than they do.
func Compute(shape []int, from []Tensor, fill func(dst []float32, inputs [][]float32)) Tensor {
	result := Tensor{Type: f32, Shape: shape, name: from[0].name}
	for _, input := range from {
		result.err = cmp.Or(result.err, input.err)
	}
	elements := result.Elements()
	content := sync.OnceValues(func() ([]byte, error) {
		var inputs [][]float32
		for _, input := range from {
			weights, err := input.floats()
			if err != nil {
				return nil, err
			}
			inputs = append(inputs, weights)
		}
		weights := make([]float32, elements)
		fill(weights, inputs)
		return binary.Append(nil, little, weights)
	})
	result.data = io.NewSectionReader(lazyReader(content), 0, f32.Bytes(elements))
	return result
}

type lazyReader func() ([]byte, error)

func (r lazyReader) ReadAt(p []byte, offset int64) (int, error) {
	content, err := r()
	if err != nil {
		return 0, err
	}
	return bytes.NewReader(content).ReadAt(p, offset)
}
