package judge

// The hypotheses in this file are about the delta rule's triangular system.
//
// Within a chunk, the delta rule is gated linear attention with other values u. Those solve
//
//	(I + A)·u = r
//	Aᵢⱼ = βᵢ·kᵢᵀ·D(j→i)·kⱼ, for j < i
//	rᵢ = βᵢ·(vᵢ - Sᵀ·D(start→i)·kᵢ)
//
// where S is the state before the chunk, and D is the decay over some tokens.

import (
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/linattn/linattn/cmd/linattn/internal/dump"
	"github.com/linattn/linattn/internal/check/oracle"
	"github.com/linattn/linattn/internal/check/rules"
	"github.com/linattn/linattn/internal/operand"
	"github.com/linattn/linattn/internal/rule"
)

// A triangle is a faulty way of setting up and solving that system.
type triangle struct {
	fault string // completes the sentence "the triangular system of each chunk ..."

	// entry returns what the kernel has for Aᵢⱼ, given that with its decay and without it.
	entry func(i, j int, decayed, undecayed float64) float64

	// solve returns the kernel's u.
	solve func(a, r *mat.Dense) *mat.Dense
}

func rightEntry(_, _ int, decayed, _ float64) float64 { return decayed }

// solveExactly finds u by forward substitution.
func solveExactly(a, r *mat.Dense) *mat.Dense {
	u := mat.DenseCopyOf(r)
	tokens, _ := u.Dims()
	for i := range tokens {
		for j := range i {
			floats.AddScaled(u.RawRowView(i), -a.At(i, j), u.RawRowView(j))
		}
	}
	return u
}

// truncated returns the triangle whose inverse is the series I - A + A² - …, up to some power.
func truncated(power int) triangle {
	series := func(a, r *mat.Dense) *mat.Dense {
		u := mat.DenseCopyOf(r)
		for range power {
			var product mat.Dense
			product.Mul(a, u)
			u.Sub(r, &product)
		}
		return u
	}
	fault := fmt.Sprintf("has a truncated inverse: the series I - A + A² - … stops at power %d", power)
	return triangle{fault: fault, entry: rightEntry, solve: series}
}

// blockDiagonal returns the triangle whose diagonal blocks are inverted, and never merged.
func blockDiagonal(size int) triangle {
	return triangle{
		fault: fmt.Sprintf("has a truncated inverse: only its diagonal blocks of %d are inverted", size),
		entry: func(i, j int, decayed, _ float64) float64 {
			if i/size != j/size {
				return 0
			}
			return decayed
		},
		solve: solveExactly,
	}
}

var (
	wrongSign = triangle{
		fault: "has the wrong sign: it is I - A, not I + A",
		entry: func(_, _ int, decayed, _ float64) float64 { return -decayed },
		solve: solveExactly,
	}
	withoutDecay = triangle{
		fault: "lacks the decay between its tokens",
		entry: func(_, _ int, _, undecayed float64) float64 { return undecayed },
		solve: solveExactly,
	}
)

// wrongTriangle proposes the faulty triangles that leave as many tokens right as the output has.
func (e *evidence) wrongTriangle() []hypothesis {
	o := e.wrongResult(dump.Operand(rule.O))
	if e.p.Rule != rules.Delta || o == nil {
		return nil
	}
	rightTokens := e.p.T
	for _, s := range e.stretches(o) {
		if !s.isRight() {
			rightTokens = min(rightTokens, s.firstWrong())
		}
	}
	if rightTokens == 0 {
		return nil // the first token has no entry in A
	}

	chunks := e.chunks()
	if e.Chunk == 0 {
		chunks = []int{64, 32, 16} // kernels solve no larger systems, and the commonest goes first
	}
	// Such a kernel can amplify its own rounding, so it is enough to account for nearly all the error.
	slack := min(o.Max(), 1) / 1000
	var all []hypothesis
	for _, chunk := range chunks {
		for _, t := range triangles(rightTokens, chunk) {
			all = append(all, hypothesis{
				cause:  fmt.Sprintf("the triangular system of each chunk of %d %s", chunk, t.fault),
				claims: []claim{isOutput},
				variation: variation{
					recut: func(s operand.Sequence, _ []int) []int { return multiples(chunk, s.Len) },
					edit:  t.turnIntoGLA,
				},
				retolerate: func(usual float64) float64 { return usual + slack },
			})
		}
	}
	return all
}

// triangles lists the faults that are likely if the output is right for so many tokens.
func triangles(rightTokens, chunk int) []triangle {
	if rightTokens >= 2*chunk {
		return nil // whole chunks are right
	}
	all := []triangle{wrongSign, withoutDecay}
	// A power n first reaches token n. Repeated squaring stops just short of a power of two.
	for _, power := range []int{0, 1, 2, 3, 4, 5, 6, 7, 8, 15, 16, 31} {
		if power < min(rightTokens, chunk-1) {
			all = append(all, truncated(power))
		}
	}
	for _, size := range []int{16, 32} {
		if size <= rightTokens && size < chunk {
			all = append(all, blockDiagonal(size))
		}
	}
	return all
}

// turnIntoGLA makes a piece of one chunk a call of gated linear attention, whose values are u.
func (t triangle) turnIntoGLA(p *piece) {
	in := &p.in
	if epsilon := in.NormEpsilon; epsilon > 0 {
		normalise(in, func(squaredNorm float64) float64 { return math.Sqrt(squaredNorm + epsilon) })
	}
	if p.tokens.len() > 0 {
		for head := range p.heads.len() {
			u := t.solve(t.system(in, head))
			for token := range p.tokens.len() {
				copy(row(in.V, token, head), u.RawRowView(token))
			}
		}
	}
	in.Rule = rules.GLA
	in.Beta = nil
}

// system returns A and r for one head of a chunk.
func (t triangle) system(in *oracle.Args, head int) (a, r *mat.Dense) {
	tokens, keyWidth, valueWidth := in.V.Dim(1), in.K.Dim(3), in.V.Dim(3)
	key := func(token int) []float64 { return row(in.K, token, head*in.K.Dim(2)/in.V.Dim(2)) }
	decays := decaysOf(in, head)
	a, r = mat.NewDense(tokens, tokens, nil), mat.NewDense(tokens, valueWidth, nil)
	for i := range tokens {
		beta := 1.0
		if in.Beta != nil {
			beta = in.Beta.At(0, i, head)
		}
		decayed := slices.Clone(key(i)) // kᵢ times the decay since token j
		for j := i - 1; j >= 0; j-- {
			floats.Mul(decayed, decays[j+1])
			a.Set(i, j, beta*t.entry(i, j, floats.Dot(decayed, key(j)), floats.Dot(key(i), key(j))))
		}
		floats.Mul(decayed, decays[0])

		residual := r.RawRowView(i)
		copy(residual, row(in.V, i, head))
		if in.State != nil {
			for c := range keyWidth {
				floats.AddScaled(residual, -decayed[c], row(in.State, head, c))
			}
		}
		floats.Scale(beta, residual)
	}
	return a, r
}

// decaysOf returns the decay of each key at each token of one head.
func decaysOf(in *oracle.Args, head int) [][]float64 {
	decays := make([][]float64, in.K.Dim(1))
	for token := range decays {
		gates := []float64{0}
		if in.G != nil {
			gates = row(in.G, token, head)
		}
		for c := range in.K.Dim(3) {
			decays[token] = append(decays[token], math.Exp(gates[c%len(gates)]))
		}
	}
	return decays
}
