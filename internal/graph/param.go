package graph

import (
	"slices"

	"github.com/linattn/linattn/internal/simd"
)

// A Param is a tensor of a model in float32, whose elements lie as in the checkpoint. A caller may change
// its value between passes, and must then call [Inventory.Refresh].
type Param struct {
	Name  string
	Shape []int
	Kind  Kind
	Value []float32

	// Gradient is what a backward pass adds to. It is nil unless the param is trained.
	Gradient []float32
}

// A Kind says what part a [Param] plays.
type Kind int

// The kinds of param.
const (
	MatrixKind   Kind = iota // the weight of a projection or a convolution
	VectorKind               // a number for each channel or head, whatever its shape
	ConstantKind             // a vector that the loss has no gradient for
)

func (p *Param) isTrained() bool { return p.Gradient != nil }

// matrix returns the value or the gradient as a matrix whose columns are the last axis. A vector has one column.
func (p *Param) matrix(elements []float32) simd.Mat {
	cols := 1
	if p.Kind == MatrixKind {
		cols = p.Shape[len(p.Shape)-1]
	}
	return rowsOf(elements, cols)
}

func rowsOf(elements []float32, cols int) simd.Mat {
	return simd.MatOf(elements, len(elements)/cols, cols, cols)
}

// gradientRow returns the gradient as one row, which is absent unless the param is trained.
func (p *Param) gradientRow() simd.View { return simd.AsView(simd.RowOf(p.Gradient)) }

// A stackedParams is a matrix whose rows are those of some params, as a [Stack] arranges them.
type stackedParams []paramRun

type paramRun struct {
	run
	param *Param
}

func (r paramRun) value() simd.Mat { return r.param.matrix(r.param.Value).RowRange(r.from, r.rows) }
func (r paramRun) gradient() simd.Mat {
	return r.param.matrix(r.param.Gradient).RowRange(r.from, r.rows)
}

func paramsOf(stacks ...stackedParams) (params []*Param) {
	for _, r := range slices.Concat(stacks...) {
		params = append(params, r.param)
	}
	return params
}

// zeros returns the elements of a matrix of the stack's shape, or nil for an empty stack.
func (s stackedParams) zeros() (elements []float32) {
	for _, r := range s {
		elements = append(elements, make([]float32, r.rows*r.value().Cols)...)
	}
	return elements
}

// gather returns a copy of the stack's elements.
func (s stackedParams) gather(set simd.Set) []float32 {
	elements := s.zeros()
	for _, r := range s {
		set.Copy(r.param.matrix(elements).RowRange(r.to, r.rows), r.value())
	}
	return elements
}

// addGradient adds the elements of the whole stack's gradient to those of the trained params.
func (s stackedParams) addGradient(set simd.Set, elements []float32) {
	for _, r := range s {
		if r.param.isTrained() {
			set.Add(r.gradient(), r.gradient(), r.param.matrix(elements).RowRange(r.to, r.rows))
		}
	}
}
