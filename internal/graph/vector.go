package graph

import (
	"cmp"
	"math"
	"slices"

	"github.com/linattn/linattn/internal/neural"
	"github.com/linattn/linattn/internal/simd"
)

// A Vector has a number for each column, which is the same for every token.
type Vector struct {
	columns []float32

	// Each element of the param serves an equal share of the columns, through the mapping.
	param   *Param
	mapping func(element float64) (column, slope float64)
}

// Vector loads a vector of so many columns from a tensor of some shape, which may have an element for each
// head in place of one for each column.
func (l Loader) Vector(name string, cols int, shape ...int) *Vector {
	return l.mappedVector(l.param(name, VectorKind, shape...), cols, identity)
}

// ConstantVector loads a vector that is never trained, which PyTorch calls a buffer.
func (l Loader) ConstantVector(name string, cols int) *Vector {
	return l.mappedVector(l.param(name, ConstantKind, cols), cols, identity)
}

// Unstack loads the rows of one tensor as vectors of some shape. Each becomes a param with a name of its own, and
// is saved so. That brings a checkpoint of an older layout up to date.
func (l Loader) Unstack(name string, names []string, cols int, shape ...int) []*Vector {
	vectors := make([]*Vector, len(names))
	stacked := l.param(name, VectorKind, len(names), cols)
	if l.err != nil {
		return vectors
	}
	params := slices.DeleteFunc(l.inventory.Params, func(p *Param) bool { return p == stacked })
	for i, row := range slices.Collect(slices.Chunk(stacked.Value, cols)) {
		param := &Param{Name: l.prefix + names[i], Shape: shape, Kind: VectorKind, Value: row}
		params = append(params, param)
		vectors[i] = l.mappedVector(param, cols, identity)
	}
	l.inventory.Params = params
	return vectors
}

// Zeros returns a vector of so many zeros.
func (l Loader) Zeros(cols int) *Vector {
	return l.mappedVector(&Param{Value: []float32{0}}, cols, identity)
}

func identity(element float64) (column, slope float64) { return element, 1 }

func (l Loader) mappedVector(param *Param, cols int, mapping func(float64) (float64, float64)) *Vector {
	v := &Vector{param: param, mapping: mapping}
	l.derive(func() {
		v.columns = v.columns[:0]
		for _, element := range param.Value {
			column, _ := mapping(float64(element))
			for range cols / len(param.Value) {
				v.columns = append(v.columns, float32(column))
			}
		}
	})
	return v
}

// Repeat returns a value that has a vector in each of its rows, and as many rows as another.
func (p *Pass) Repeat(v *Vector, like Value) Value {
	y := Value{Mat: simd.RowOf(v.columns).Repeat(like.Mat.Rows), isShared: true}
	if p.tape == nil {
		return y
	}
	return p.record(y, nil, []*Param{v.param}, func(dy Value, _ []Value) {
		dColumns := make([]float32, len(v.columns))
		neural.AddRows(p.options.Kernels, simd.AsView(simd.RowOf(dColumns)), dy.view(), p.options.Workers)
		shares := rowsOf(dColumns, len(dColumns)/len(v.param.Value))
		for i, element := range v.param.Value {
			var sum float64
			for _, term := range shares.Row(i) {
				sum += float64(term)
			}
			_, slope := v.mapping(float64(element))
			v.param.Gradient[i] += float32(slope * sum)
		}
	})
}

// A Span is some neighbouring columns that have one factor. A factor of 0 stands for 1, so
// that settings can leave it out.
type Span struct {
	Cols   int
	Factor float64
}

// Multiplier returns a vector of constants from the config, or nil if they are all 1. They are not folded
// into a weight, since that would round weights of 16 bits a second time.
func (l Loader) Multiplier(spans ...Span) *Vector {
	if l.err != nil {
		return nil
	}
	var factors []float32
	largest := 1.0
	for _, span := range spans {
		factor := cmp.Or(span.Factor, 1)
		factors = append(factors, slices.Repeat([]float32{float32(factor)}, span.Cols)...)
		largest = max(largest, math.Abs(factor))
	}
	l.summary.multiplied = max(l.summary.multiplied, 1) * largest
	if slices.Min(factors) == 1 && slices.Max(factors) == 1 {
		return nil
	}
	return &Vector{columns: factors, param: new(Param)}
}

// Scale returns x with each column multiplied by that of a vector. The result is x itself if the vector is nil.
func (p *Pass) Scale(v *Vector, x Value) Value {
	if v == nil {
		return x.unchanged()
	}
	return p.Multiply(x, p.Repeat(v, x))
}
