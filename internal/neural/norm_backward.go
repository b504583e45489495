package neural

import (
	"github.com/linattn/linattn/internal/simd"
	"github.com/linattn/linattn/internal/work/rowwise"
)

// Backward sets the gradients of x and z, and adds that of the weight to dWeight. That is one row,
// as long as the weight that the norm was given. Any of the three may be absent.
func (n *RMSNorm) Backward(g rowwise.Gradient[simd.View], dWeight simd.View, workers int) {
	rowwise.BackwardAndSum(n.set, n, g, sumsFor(dWeight), workers, func(totals simd.Mat) {
		// A weight that the groups share gets the sum of their gradients.
		groups := totals.Split(0, dWeight.Cols)
		if groups.Rows > 1 {
			n.set.AddRows(groups.Top(1), groups.RowRange(1, groups.Rows-1))
		}
		accumulate(n.set, dWeight, groups.Top(1))
	})
}

// BackwardRows implements [rowwise.Differentiable]. The sums are the gradient of each channel's weight.
func (n *RMSNorm) BackwardRows(g rowwise.Gradient[simd.Mat], sums simd.Mat, scratch *simd.Buffer) {
	tokens := g.X.Rows
	spare := spareLike(g.X, 7, scratch)
	gates, slopes, dGates := spare.next(), spare.next(), spare.next()
	unit := spare.next()                          // the normalised input, before the weight
	inverses := spare.next().Columns(0, n.Groups) // the factors that normalised it
	d, terms := spare.next(), spare.next()        // d is the gradient, as it goes back step by step
	weight := simd.RowOf(n.weight).Repeat(tokens)

	// The forward pass runs again, as far as the weight.
	if n.Gate != NoGate {
		n.Gate.activation().apply(n.set, gates, g.Z)
		n.Gate.activation().slope(n.set, slopes, g.Z)
	}
	input := g.X
	if n.Gate.before() {
		n.set.Product(unit, g.X, gates)
		input = unit
	}
	for i := range tokens {
		n.normalise(n.groups(unit, i), n.groups(input, i), inverses.Row(i))
	}

	dWeighted := g.DY
	if n.Gate.after() {
		n.set.Product(dGates, unit, weight)
		n.set.Product(dGates, dGates, g.DY)
		n.set.Product(d, g.DY, gates)
		dWeighted = d
	}
	if sums.Rows > 0 {
		n.set.Product(terms, dWeighted, unit)
		n.set.AddRows(sums, terms)
	}
	n.set.Product(d, dWeighted, weight)
	for i := range tokens {
		n.throughNorm(n.groups(d, i), n.groups(unit, i), inverses.Row(i), terms.Row(0)[:n.Groups])
	}

	// The results are written last, since they may share memory with the inputs.
	if n.Gate.before() {
		n.set.Product(dGates, d, g.X)
		n.set.Product(g.DX, d, gates)
	} else {
		n.set.Copy(g.DX, d)
	}
	if n.Gate != NoGate {
		n.set.Product(g.DZ, dGates, slopes)
	}
}

// throughNorm takes d, the gradient of one token's normalised groups, back to their input:
//
//	d = inverse·(d - unit·mean(d⊙unit))
//
// means is scratch with an element for each group.
func (n *RMSNorm) throughNorm(d, unit simd.Mat, inverses, means []float32) {
	clear(means)
	n.set.AddDots(simd.ColumnOf(means), d, unit)
	n.set.Scale(simd.RowOf(means), simd.RowOf(means), -1/float32(d.Cols))
	n.set.AddScaled(d, d, simd.ColumnOf(means), unit)
	n.set.ScaleRows(d, simd.ColumnOf(inverses), d)
}
