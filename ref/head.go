package ref

import (
	"gonum.org/v1/gonum/blas/blas64"

	"github.com/linattn/linattn/internal/work"
	"github.com/linattn/linattn/tensor"
)

// A head is one state of one sequence. Its methods find that state's part of a tensor.
type head struct {
	*problem
	work.Task
}

// vectorAt returns the last axis of a tensor, or one element if it has three.
func vectorAt(x *tensor.Tensor[float64], i, j, k int) blas64.Vector {
	v := blas64.Vector{N: 1, Inc: 1, Data: x.Raw()[i*x.Stride(0)+j*x.Stride(1)+k*x.Stride(2):]}
	if x.Rank() == 4 {
		v.N, v.Inc = x.Dim(3), x.Stride(3)
	}
	v.Data = v.Data[:(v.N-1)*v.Inc+1] // gonum's plain Go Gemv clears the whole slice
	return v
}

// token returns one head of a [B,T,·,·] tensor at the sequence's token t.
func (h head) token(x *tensor.Tensor[float64], t, index int) blas64.Vector {
	return vectorAt(x, h.Batch, h.Start+t, index)
}

func (h head) key(t int) blas64.Vector   { return h.token(h.in.K, t, h.KeyHead(h.Head)) }
func (h head) value(t int) blas64.Vector { return h.token(h.in.V, t, h.Head) }

// output returns the output head of one of the state's readers.
func (h head) output(reader int) int { return h.Head*h.Readers() + reader }

func (h head) query(t, reader int) blas64.Vector {
	return h.token(h.in.Q, t, h.QueryHead(h.output(reader)))
}

// gate returns γ + gₜ for the key dimension c.
func (h head) gate(t, c int) (gate float64) {
	if h.in.Gamma != nil {
		gate = h.in.Gamma.Raw()[h.Head*h.in.Gamma.Stride(0)]
	}
	if h.in.G != nil {
		g := h.token(h.in.G, t, h.Head)
		gate += g.Data[c%g.N*g.Inc]
	}
	return gate
}

func newMatrix(rows, cols int) blas64.General {
	return blas64.General{Rows: rows, Cols: cols, Stride: cols, Data: make([]float64, rows*cols)}
}

func row(m blas64.General, i int) blas64.Vector {
	return blas64.Vector{N: m.Cols, Inc: 1, Data: m.Data[i*m.Stride:][:m.Cols]}
}

// loadState copies the state out of an [N,H,K,V] tensor, where nil means zeros.
func (h head) loadState(x *tensor.Tensor[float64]) blas64.General {
	s := newMatrix(h.K, h.V)
	for c := 0; x != nil && c < h.K; c++ {
		blas64.Copy(vectorAt(x, h.Task.N, h.Head, c), row(s, c))
	}
	return s
}

func (h head) storeState(x *tensor.Tensor[float64], s blas64.General) {
	for c := 0; x != nil && c < h.K; c++ {
		blas64.Copy(row(s, c), vectorAt(x, h.Task.N, h.Head, c))
	}
}

// addTo adds a head's gradients to those of the whole call.
func (h head) addTo(dst Gradients, own headGradients) {
	for t := range h.Len {
		for reader, dq := range own.q {
			blas64.Axpy(1, row(dq, t), h.token(dst.Q, t, h.QueryHead(h.output(reader))))
		}
		blas64.Axpy(1, row(own.k, t), h.token(dst.K, t, h.KeyHead(h.Head)))
		blas64.Axpy(1, row(own.v, t), h.token(dst.V, t, h.Head))
		if dst.G != nil {
			blas64.Axpy(1, row(own.g, t), h.token(dst.G, t, h.Head))
		}
	}
	if dst.Gamma != nil {
		for _, dg := range own.g.Data {
			dst.Gamma.Data()[h.Head] += dg
		}
	}
	h.storeState(dst.State, own.state)
}
