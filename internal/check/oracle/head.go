package oracle

import (
	"gonum.org/v1/gonum/blas/blas64"

	"github.com/linattn/linattn/internal/operand"
	"github.com/linattn/linattn/internal/rule"
	"github.com/linattn/linattn/tensor"
)

// A head is one state of one sequence. Its methods find that state's part of a tensor.
type head struct {
	*problem
	operand.Sequence
	sequence, index int
}

func (p *problem) newHead(sequence, index int) *head {
	return &head{problem: p, Sequence: p.Sequence(sequence), sequence: sequence, index: index}
}

// over returns the head with the tokens that an input has. Only the keys and values of a rule
// that takes a cache have others than the queries.
func (h *head) over(id rule.ID) *head {
	other := *h
	if id == rule.K || id == rule.V {
		other.Sequence = h.KeySequence(h.sequence)
	}
	return &other
}

// token returns one head of a [B,T,·,·] tensor, at the sequence's token t.
func (h *head) token(x *tensor.Tensor[float64], t, index int) vector {
	return vectorAt(x, h.Batch, h.Start+t, index)
}

// at returns the state's own head of a tensor at token t. The tensor may have fewer heads than
// there are states, and then a group of states shares each.
func (h *head) at(x *tensor.Tensor[float64], t int) vector {
	group := h.H / x.Dim(2)
	return h.token(x, t, h.index/group)
}

// output returns one reader's head of O, or of the gradient at it, at token t.
func (h *head) output(o *tensor.Tensor[float64], t, reader int) vector {
	return h.token(o, t, h.index*h.Readers()+reader)
}

// query returns one reader's head of Q, or of the gradient at it, at token t.
func (h *head) query(q *tensor.Tensor[float64], t, reader int) vector {
	return h.token(q, t, h.QueryHead(h.index*h.Readers()+reader))
}

func (h *head) beta(t int) float64 {
	if h.in.Beta == nil {
		return 1
	}
	return h.at(h.in.Beta, t).Data[0]
}

// gate returns γ + gₜ, for one of a token's gates.
func (h *head) gate(t, c int) float64 {
	var gate float64
	if h.in.Gamma != nil {
		gate = h.in.Gamma.Raw()[h.index*h.in.Gamma.Stride(0)]
	}
	if h.in.G != nil {
		g := h.at(h.in.G, t)
		gate += g.Data[c*g.Inc]
	}
	return gate
}

// loadState copies the state out of an [N,H,·,·] tensor, where nil means zeros.
func (h *head) loadState(x *tensor.Tensor[float64]) matrix {
	shape := h.Shape(rule.State)
	s := newMatrix(shape[2], shape[3])
	if x == nil {
		return s
	}
	for i := range s.Rows {
		blas64.Copy(vectorAt(x, h.sequence, h.index, i), row(s, i))
	}
	return s
}

// storeState copies the state into an [N,H,·,·] tensor, unless that is nil.
func (h *head) storeState(x *tensor.Tensor[float64], s matrix) {
	if x == nil {
		return
	}
	for i := range s.Rows {
		blas64.Copy(row(s, i), vectorAt(x, h.sequence, h.index, i))
	}
}

// gradients is one head's part of the gradients at the inputs.
type gradients struct {
	queries []matrix            // for each reader, with a row for each token
	tokens  [rule.Inputs]matrix // for each other input that has a row for each token
	state   matrix
}

// newGradients returns zeros for every input that has tokens.
func (h *head) newGradients() *gradients {
	d := new(gradients)
	for range h.Readers() {
		d.queries = append(d.queries, newMatrix(h.Len, h.K))
	}
	for id := rule.K; id < rule.Inputs; id++ {
		if h.Rule.Has(id) && h.Rule.Operands[id].HasTokens() {
			d.tokens[id] = newMatrix(h.over(id).Len, h.Width(id))
		}
	}
	return d
}

// at returns the gradient at token t of an input.
func (d *gradients) at(id rule.ID, t int) vector { return row(d.tokens[id], t) }

// addTo adds a head's gradients to those of the whole call.
func (h *head) addTo(dst Args, own *gradients) {
	for reader, dq := range own.queries {
		for t := range h.Len {
			blas64.Axpy(1, row(dq, t), h.query(dst.Q, t, reader))
		}
	}
	for id, field := range rule.Each(&dst) {
		if *field == nil {
			continue
		}
		tokens := h.over(id)
		for t := range own.tokens[id].Rows {
			blas64.Axpy(1, own.at(id, t), tokens.at(*field, t))
		}
	}
	if dst.Gamma != nil {
		for _, dg := range own.tokens[rule.G].Data {
			dst.Gamma.Data()[h.index] += dg
		}
	}
	h.storeState(dst.State, own.state)
}
