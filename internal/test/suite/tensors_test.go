package suite

import (
	"math"
	"slices"

	"github.com/linattn/linattn/internal/rule"
	"github.com/linattn/linattn/tensor"
)

type (
	floats    = tensor.Tensor[float32]
	inputs    = rule.Args[float32, float32]
	gradients = rule.Args[float32, float32]
	outputs   = rule.Results[float32, float32]
)

// These are the axes of a tensor that has a row for each token, [B,T,H,·].
const batchAxis, tokenAxis, headAxis, lastAxis = 0, 1, 2, 3

// These are the first axes of states, [N,H,·,·].
const sequenceAxis, stateHeadAxis = 0, 1

var (
	nan = float32(math.NaN())
	inf = float32(math.Inf(1))
)

func zeros(shape ...int) *floats { return tensor.New[float32](shape...) }

func filled(value float32, shape ...int) *floats { return fill(zeros(shape...), value) }

// fill sets every element of a contiguous tensor, which may be nil, and returns it.
func fill[E tensor.Float](x *tensor.Tensor[E], value float32) *tensor.Tensor[E] {
	if x == nil {
		return nil
	}
	one := zeros(1)
	one.Data()[0] = value
	stored := tensor.Convert[E](one).Data()[0]
	data := x.Data()
	for i := range data {
		data[i] = stored
	}
	return x
}

// poisonedLike returns NaNs in the shape of x, so that an element that is not written shows.
func poisonedLike[E tensor.Float](x *tensor.Tensor[E]) *tensor.Tensor[E] {
	return fill(tensor.New[E](x.Shape()...), nan)
}

// copyOf returns a contiguous copy of x, or nil for nil.
func copyOf(x *floats) *floats { return tensor.Convert[float32](x) }

// scale multiplies every element of a contiguous tensor.
func scale(x *floats, factor float32) {
	data := x.Data()
	for i := range data {
		data[i] *= factor
	}
}

// cut is Slice for a tensor that may be nil.
func cut[E tensor.Float](x *tensor.Tensor[E], axis, start, end int) *tensor.Tensor[E] {
	if x == nil {
		return nil
	}
	return x.Slice(axis, start, end)
}

// at returns the part of x at one index of an axis, or nil for nil.
func at[E tensor.Float](x *tensor.Tensor[E], axis, index int) *tensor.Tensor[E] {
	return cut(x, axis, index, index+1)
}

// present returns those of the fields that hold a tensor.
func present(fields ...**floats) []**floats {
	return slices.DeleteFunc(fields, func(field **floats) bool { return *field == nil })
}

// inputFields returns the fields of in that hold a tensor.
func inputFields(in *inputs) []**floats {
	var fields []**floats
	for _, field := range rule.Each(in) {
		fields = append(fields, field)
	}
	return present(fields...)
}

// outputFields returns the fields of out that hold a tensor.
func outputFields(out *outputs) []**floats { return present(&out.O, &out.State) }

// field returns the field of in that holds an input.
func field(in *inputs, id rule.ID) **floats {
	if id < rule.Vectors {
		return in.Vector(id)
	}
	return in.Other(id)
}
