package oracle

import (
	"gonum.org/v1/gonum/blas/blas64"

	"github.com/linattn/linattn/internal/call"
	"github.com/linattn/linattn/tensor"
)

type (
	vector = blas64.Vector
	matrix = blas64.General
)

// A head is one state of one sequence. Its methods find that state's part of a tensor.
type head struct {
	*problem
	call.Sequence
	sequence, index int

	decays []float64 // of the token in hand
	byKey  vector    // scratch
	u, du  vector
}

func (p *problem) newHead(sequence, index int) *head {
	return &head{p, p.Sequence(sequence), sequence, index, make([]float64, p.K), newVector(p.K), newVector(p.V), newVector(p.V)}
}

// vectorAt returns the last axis of a tensor, or one element if it has three.
func vectorAt(x *tensor.Tensor[float64], i, j, k int) vector {
	v := vector{N: 1, Inc: 1, Data: x.Raw()[i*x.Stride(0)+j*x.Stride(1)+k*x.Stride(2):]}
	if x.Rank() == 4 {
		v.N, v.Inc = x.Dim(3), x.Stride(3)
	}
	v.Data = v.Data[:(v.N-1)*v.Inc+1] // gonum's plain Go Gemv clears the whole slice
	return v
}

// token returns one head of a [B,T,·,·] tensor at the sequence's token t.
func (h *head) token(x *tensor.Tensor[float64], t, index int) vector {
	return vectorAt(x, h.Batch, h.Start+t, index)
}

// key returns the state's head of K, or of a tensor that is grouped like it.
func (h *head) key(x *tensor.Tensor[float64], t int) vector { return h.token(x, t, h.KeyHead(h.index)) }

func (h *head) value(t int) vector { return h.token(h.in.V, t, h.index) }

// output returns the output head of one of the state's readers.
func (h *head) output(reader int) int { return h.index*h.Readers() + reader }

func (h *head) query(t, reader int) vector {
	return h.token(h.in.Q, t, h.QueryHead(h.output(reader)))
}

func (h *head) beta(t int) float64 {
	if h.in.Beta == nil {
		return 1
	}
	return h.token(h.in.Beta, t, h.index).Data[0]
}

// gate returns γ + gₜ for the key dimension c.
func (h *head) gate(t, c int) (gate float64) {
	if h.in.Gamma != nil {
		gate = h.in.Gamma.Raw()[h.index*h.in.Gamma.Stride(0)]
	}
	if h.in.G != nil {
		g := h.token(h.in.G, t, h.index)
		gate += g.Data[c%g.N*g.Inc]
	}
	return gate
}

func newVector(n int) vector { return vector{N: n, Inc: 1, Data: make([]float64, n)} }

func newMatrix(rows, cols int) matrix {
	return matrix{Rows: rows, Cols: cols, Stride: cols, Data: make([]float64, rows*cols)}
}

func row(m matrix, i int) vector {
	return vector{N: m.Cols, Inc: 1, Data: m.Data[i*m.Stride:][:m.Cols]}
}

// loadState copies the state out of an [N,H,K,V] tensor, where nil means zeros.
func (h *head) loadState(x *tensor.Tensor[float64]) matrix {
	s := newMatrix(h.K, h.V)
	for c := 0; x != nil && c < h.K; c++ {
		blas64.Copy(vectorAt(x, h.sequence, h.index, c), row(s, c))
	}
	return s
}

func (h *head) storeState(x *tensor.Tensor[float64], s matrix) {
	for c := 0; x != nil && c < h.K; c++ {
		blas64.Copy(row(s, c), vectorAt(x, h.sequence, h.index, c))
	}
}

// gradients has a row for each token, except in state.
type gradients struct {
	q                          []matrix // for each reader
	k, v, a, b, beta, g, state matrix
}

func (h *head) newGradients(state matrix) *gradients {
	d := &gradients{k: newMatrix(h.Len, h.K), v: newMatrix(h.Len, h.V), beta: newMatrix(h.Len, 1), g: newMatrix(h.Len, h.GateWidth), state: state}
	if h.in.A != nil {
		d.a, d.b = newMatrix(h.Len, h.K), newMatrix(h.Len, h.K)
	}
	for range h.Readers() {
		d.q = append(d.q, newMatrix(h.Len, h.K))
	}
	return d
}

// addTo adds a head's gradients to those of the whole call.
func (h *head) addTo(dst Args, own *gradients) {
	add := func(dst *tensor.Tensor[float64], own matrix, index int) {
		for t := 0; dst != nil && t < h.Len; t++ {
			blas64.Axpy(1, row(own, t), h.token(dst, t, index))
		}
	}
	for reader, dq := range own.q {
		add(dst.Q, dq, h.QueryHead(h.output(reader)))
	}
	add(dst.K, own.k, h.KeyHead(h.index))
	add(dst.A, own.a, h.KeyHead(h.index))
	add(dst.B, own.b, h.KeyHead(h.index))
	add(dst.V, own.v, h.index)
	add(dst.Beta, own.beta, h.index)
	add(dst.G, own.g, h.index)
	if dst.Gamma != nil {
		for _, dg := range own.g.Data {
			dst.Gamma.Data()[h.index] += dg
		}
	}
	h.storeState(dst.State, own.state)
}
