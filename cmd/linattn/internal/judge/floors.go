package judge

// Some gradients are small differences of large terms, and no kernel is accurate relative to such
// a difference. This file sets the floors that their errors are measured against instead.

import (
	"math"

	"github.com/linattn/linattn/cmd/linattn/internal/dump"
	"github.com/linattn/linattn/internal/check/measure"
	"github.com/linattn/linattn/internal/rule"
)

// gateTerms has the squared sizes of the terms that make up the gradients at the gates.
type gateTerms struct {
	// products has an element for each row of the gradient at G. Most kernels find that from the
	// products x·dx of the vectors that the gate acts on, as in q·dq - k·dk.
	products []float64

	// summed has each head's squared norm of the gradient at G, whose sum is the gradient at Gamma.
	summed []float64
}

func newGateTerms(p *dump.Problem) *gateTerms {
	return &gateTerms{products: make([]float64, p.B*p.T*p.H), summed: make([]float64, p.H)}
}

// gatedVectors lists the inputs whose last axis is the one that a rule's gate runs along.
func gatedVectors(r *rule.Rule) []rule.ID {
	var ids []rule.ID
	for id := range rule.Vectors {
		if r.Has(id) && r.Operands[id].Axes[3] == r.Operands[rule.G].Axes[3] {
			ids = append(ids, id)
		}
	}
	return ids
}

// add takes the terms from a piece, if that is of the backward pass.
func (g *gateTerms) add(p *piece) {
	atGate := p.want[dump.Gradient(rule.G)]
	if atGate == nil {
		return
	}
	for token := range p.tokens.len() {
		for head := range p.heads.len() {
			g.summed[p.heads.lo+head] += squaredNorm(row(atGate, token, head))
		}
	}
	for _, id := range gatedVectors(p.problem.Rule) {
		g.addProducts(p, p.load(dump.Operand(id)), p.want[dump.Gradient(id)])
	}
}

// addProducts adds the size that x·dx has if the two are in no particular direction.
func (g *gateTerms) addProducts(p *piece, x, dx *wide) {
	first := p.problem.Sequence(p.sequence).Batch*p.problem.T + p.start()
	for token := range p.tokens.len() {
		products := g.products[(first+token)*p.problem.H:][p.heads.lo:p.heads.hi]
		for head := range products {
			own := head * x.Dim(2) / len(products) // x may have fewer heads than the states, or more
			products[head] += squaredNorm(row(x, token, own)) * squaredNorm(row(dx, token, own)) / float64(x.Dim(3))
		}
	}
}

// setFloors allows for the rounding that a sound kernel cannot avoid in a result.
func (t *trial) setFloors(v *Verdict) {
	switch {
	case v.ID == rule.G:
		t.gateTerms.setFloorsAtG(v)
	case v.ID == rule.Gamma:
		t.gateTerms.setFloorsAtGamma(v)
	case v.IsGradient && v.HasTokens():
		t.setFloorsWhereVanished(v)
	}
}

// setFloorsAtG measures every row against the head's typical one at least. In most kernels this
// gradient is a running sum, so the rounding of the large rows reaches the small ones.
func (g *gateTerms) setFloorsAtG(v *Verdict) {
	table := v.table
	for head := range table.Heads {
		mean := table.Head(head).Norm / float64(table.Positions)
		for position := range table.Positions {
			i := table.RowIndex(head, position)
			table.Rows[i].Floor = mean
			v.excuseResidue(&table.Rows[i], g.products[i])
		}
	}
}

// setFloorsAtGamma measures each head against the norm of what it is the sum of.
func (g *gateTerms) setFloorsAtGamma(v *Verdict) {
	products := make([]float64, v.table.Heads)
	for i, product := range g.products {
		products[i%len(products)] += product
	}
	for head := range v.table.Rows {
		v.table.Rows[head].Floor = g.summed[head]
		v.excuseResidue(&v.table.Rows[head], products[head])
	}
}

// excuseResidue passes a row that should be exactly 0, and has only the rounding of its terms. The
// gradient at a gate is such a row when there is no state yet for the gate to decay.
func (v *Verdict) excuseResidue(row *measure.Sums, terms float64) {
	withinRounding := math.Sqrt(row.Error) <= v.RowTolerance()*math.Sqrt(terms)
	if row.Norm == 0 && measure.Finite(terms) && withinRounding {
		row.Error = 0
	}
}

// setFloorsWhereVanished deals with heads of a gradient that cancel exactly, as those at the queries
// and keys do in a softmax over one key. They are measured against the size that such a gradient
// usually has, at which x·dx is as large as v·do.
func (t *trial) setFloorsWhereVanished(v *Verdict) {
	const float64Rounding = 1e-13
	table := v.table
	var usual float64
	for head := range table.Heads {
		sums := table.Head(head)
		allError := sums.Norm < float64Rounding*sums.Error
		if !allError || t.Argument(dump.Gradient(rule.O)) == nil {
			continue
		}
		if usual == 0 {
			usual = t.meanSquaredRow(dump.Operand(rule.V)) * t.meanSquaredRow(dump.Gradient(rule.O)) /
				t.meanSquaredRow(dump.Operand(v.ID)) / float64(t.V)
		}
		vanished := sums.Norm <= float64Rounding*float64Rounding*usual*float64(table.Positions)
		if vanished && measure.Finite(usual) {
			for position := range table.Positions {
				table.Row(head, position).Floor = usual
			}
		}
	}
}

// meanSquaredRow returns the mean squared norm of the rows of an argument that has tokens.
func (t *trial) meanSquaredRow(role dump.Role) float64 {
	var sum float64
	values := t.Argument(role)
	values.All(func(x float64) bool {
		sum += x * x
		return true
	})
	shape := values.Shape()
	return sum / float64(shape[0]*shape[1]*shape[2])
}
