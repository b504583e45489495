package oracle

import (
	"math"

	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/blas64"
	"gonum.org/v1/gonum/floats"

	"github.com/linattn/linattn/internal/rule"
	"github.com/linattn/linattn/tensor"
)

// Softmax is the oracle of causal softmax attention:
//
//	oᵢ = Σⱼ≤ᵢ softmax(scale·qᵢ·kⱼ)·vⱼ
var Softmax Oracle = softmax{}

type softmax struct{}

func (softmax) forward(h *head, out Results) {
	a, values := newAttention(h), h.over(rule.V).gather(h.in.V)
	for t := range h.Len {
		for reader := range h.Readers() {
			a.attend(h.output(out.O, t, reader), h.query(h.in.Q, t, reader), top(values, a.cached+t+1))
		}
		h.meter.done.Add(1)
	}
}

func (softmax) backward(h *head, grad Results) *gradients {
	d := h.newGradients()
	a, values := newAttention(h), h.over(rule.V).gather(h.in.V)
	for t := range h.Len {
		for reader := range h.Readers() {
			q, do := h.query(h.in.Q, t, reader), h.outputGradient(grad, t, reader)
			dq := row(d.queries[reader], t)
			a.unattend(dq, d.tokens[rule.K], d.tokens[rule.V], q, top(values, a.cached+t+1), do)
		}
		h.meter.done.Add(1)
	}
	return d
}

// gather returns the head's part of a tensor, with a row for each token.
func (h *head) gather(x *tensor.Tensor[float64]) matrix {
	m := newMatrix(h.Len, x.Dim(3))
	for t := range h.Len {
		blas64.Copy(h.at(x, t), row(m, t))
	}
	return m
}

// outputGradient returns the gradient at one reader's output, which is zero if there is none.
func (h *head) outputGradient(grad Results, t, reader int) vector {
	if grad.O == nil {
		return newVector(h.V)
	}
	return h.output(grad.O, t, reader)
}

// top returns the first n rows of m.
func top(m matrix, n int) matrix {
	m.Rows = n
	return m
}

// An attention takes softmaxes over the first keys of one head.
type attention struct {
	keys     matrix
	cached   int // keys before the first query's
	scale    float64
	weights  []float64
	dWeights []float64
}

func newAttention(h *head) *attention {
	keys := h.over(rule.K).gather(h.in.K)
	return &attention{
		keys:     keys,
		cached:   keys.Rows - h.Len,
		scale:    h.Scale,
		weights:  make([]float64, keys.Rows),
		dWeights: make([]float64, keys.Rows),
	}
}

func vectorOf(data []float64) vector { return vector{N: len(data), Inc: 1, Data: data} }

// weigh returns the softmax of a query's scores with the first n keys. There must be at least one.
func (a *attention) weigh(q vector, n int) vector {
	weights := a.weights[:n]
	multiply(vectorOf(weights), a.scale, top(a.keys, n), q)
	largest := floats.Max(weights)
	for j, score := range weights {
		weights[j] = math.Exp(score - largest)
	}
	floats.Scale(1/floats.Sum(weights), weights)
	return vectorOf(weights)
}

// attend sets o to the mean of the values under a query's softmax over as many keys.
func (a *attention) attend(o, q vector, values matrix) { read(o, 1, values, a.weigh(q, values.Rows)) }

// unattend is the adjoint of attend. It adds to dq, and to the first rows of dk and dv.
func (a *attention) unattend(dq vector, dk, dv matrix, q vector, values matrix, do vector) {
	n := values.Rows
	weights := a.weigh(q, n)
	write(top(dv, n), 1, weights, do)

	// The gradient at a score is w·(dw - Σ w·dw). Measuring dw from that of the heaviest key
	// changes nothing, but keeps the difference accurate when the other weights are tiny.
	ds := a.dWeights[:n]
	dotRows(ds, values, do)
	floats.AddConst(-ds[floats.MaxIdx(weights.Data)], ds)
	floats.AddConst(-floats.Dot(weights.Data, ds), ds)
	floats.Mul(ds, weights.Data)

	blas64.Gemv(blas.Trans, a.scale, top(a.keys, n), vectorOf(ds), 1, dq)
	write(top(dk, n), a.scale, vectorOf(ds), q)
}
