package judge

// TF32 rounds the operands of each product to 11 significant bits. That cannot be recomputed without
// knowing the kernel's every product, and many real faults leave an error of the same size. So it is
// named only if the error also looks like rounding: it is there from the first token on, it leaves
// no row exact, no row stands out, and it has no direction in common.
//
// There is one exception to the last. Tensor cores that are handed float32 drop the extra bits, and
// that makes every product a little too small.

import (
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/linattn/linattn/cmd/linattn/internal/dump"
	"github.com/linattn/linattn/internal/check/measure"
	"github.com/linattn/linattn/internal/checkpoint/safetensors"
	"github.com/linattn/linattn/internal/rule"
)

const (
	// tf32Noise is the root mean square of the relative error in rounding a number to TF32.
	tf32Noise = 2.1e-4

	// These bound the random part of the output's error, in units of tf32Noise times the size of its
	// terms. Sound kernels have 1.5 to 6, and rounding just one operand to bfloat16 gives 8.
	leastNoise, mostNoise = 0.5, 6.0
	mostNoiseInARow       = 30.0

	// Dropping bits takes this fraction of the output at least, and this of any result at most.
	leastShrinkage, mostShrinkage = 4e-4, 5e-3

	// truncationAllowance is how many times the upper bounds a kernel gets that drops bits. Its
	// errors all lean one way, and so add up in the delta rule's state.
	truncationAllowance = 5.0 / 3

	// otherResultsAllowance is how many times the output's bounds the other results get. They go
	// through more products, and the output has already settled whether there is TF32.
	otherResultsAllowance = 3
)

// float16Tolerance is the usual advice, since float16 has as many bits as TF32.
var float16Tolerance = tolerances[safetensors.F16]

// tf32 fits the results that rounding to TF32 accounts for, if the output is one of them.
func (e *evidence) tf32(v *Verdict) string { return e.tf32Causes()[v] }

func (e *evidence) findTF32() map[*Verdict]string {
	loosest := tolerances[safetensors.BF16]
	o := e.wrongResult(dump.Operand(rule.O))
	if o == nil || o.Tolerance >= float16Tolerance || o.error() > loosest {
		return nil
	}
	if o.hasExactRow() || o.growsAsAWhole() || o.Values.All(isBFloat16) || !e.firstTokenIsRounded(o) {
		return nil
	}

	small := filter(e.first.wrong(), func(v *Verdict) bool {
		return v.error() <= loosest && !v.hasFactorOfItsOwn(o)
	})
	n, err := newNudger(e.first, small)
	if err != nil || n.sample(samplesAtATime) != nil {
		return nil
	}
	allowance := 1.0
	if 1-o.factor() >= leastShrinkage {
		allowance = truncationAllowance
	}
	if inOutput := measureNoise(o, n); inOutput.whole < leastNoise || !inOutput.isWithin(allowance) {
		return nil
	}
	blamed := filter(small, func(v *Verdict) bool {
		return measureNoise(v, n).isWithin(allowance * otherResultsAllowance)
	})
	return adviseOnTF32(e.first.wrong(), blamed)
}

// adviseOnTF32 returns the cause of the blamed results. It advises a tolerance that they pass, unless
// another wrong result would pass that too.
func adviseOnTF32(wrong, blamed verdicts) map[*Verdict]string {
	advised := float16Tolerance
	for _, v := range blamed {
		advised = max(advised, math.Ceil(v.error()*1e3)/1e3)
	}

	cause := "the kernel multiplies in TF32: every row is off at random, by as much as rounding to that moves it"
	wouldHideAnother := slices.ContainsFunc(wrong, func(v *Verdict) bool {
		return !slices.Contains(blamed, v) && v.error() <= advised
	})
	if !wouldHideAnother {
		cause += fmt.Sprintf(". If you mean it to, pass -tol %g", advised)
	}
	causes := map[*Verdict]string{}
	for _, v := range blamed {
		causes[v] = cause
	}
	return causes
}

// hasExactRow reports whether some row is too accurate to have been through TF32.
func (v *Verdict) hasExactRow() bool {
	return slices.ContainsFunc(v.table.Rows, func(row measure.Sums) bool {
		return math.Sqrt(row.Error) < tf32Noise/20*math.Sqrt(row.Norm)
	})
}

// growsAsAWhole reports whether most of a result's error makes it larger.
func (v *Verdict) growsAsAWhole() bool {
	growth := v.factor() - 1
	return growth > 0 && growth*growth*v.table.Total.Norm > v.table.Total.Error/2
}

// hasFactorOfItsOwn reports whether most of a result's error is one factor that TF32 cannot explain.
// TF32 enlarges nothing, and shrinks a gradient only if it shrinks the output o too.
func (v *Verdict) hasFactorOfItsOwn(o *Verdict) bool {
	const fewestRows = 16 // with fewer, errors often share a direction by chance
	change := v.factor() - 1
	mostlyAFactor := change*change*v.table.Total.Norm > v.table.Total.Error/2
	bothShrink := change < 0 && 1-o.factor() >= leastShrinkage
	return v != o && len(v.table.Rows) >= fewestRows && mostlyAFactor && !bothShrink
}

// noise is a result's error, in units of what rounding its terms once to TF32 would leave.
type noise struct {
	whole    float64 // leaves out a slight shrinking of the whole result
	worstRow float64
}

func (n noise) isWithin(allowance float64) bool {
	return n.whole <= allowance*mostNoise && n.worstRow <= allowance*mostNoiseInARow
}

func measureNoise(v *Verdict, n *nudger) noise {
	table := v.table
	var total, worstRow float64
	for head := range table.Heads {
		sizes := make([]float64, table.Positions) // the squared norm of each row, or of its terms
		for position := range sizes {
			i := table.RowIndex(head, position)
			sizes[position] = max(n.terms(v, i), table.Rows[i].Norm)
		}
		total += floats.Sum(sizes)
		typical := floats.Sum(sizes) / float64(len(sizes))
		for position, size := range sizes {
			row := measure.Sums{Error: table.Row(head, position).Error, Norm: size, Floor: typical}
			if row.Error > 0 {
				worstRow = max(worstRow, row.Relative())
			}
		}
	}
	shrinkage := min(max(1-v.factor(), 0), mostShrinkage)
	random := max(table.Total.Error-shrinkage*shrinkage*table.Total.Norm, 0)
	return noise{whole: math.Sqrt(random/total) / tf32Noise, worstRow: worstRow / tf32Noise}
}

// firstTokenIsRounded reports whether the error at the first token of a sequence is in no
// particular direction.
//
// The output there is a sum of a few vectors, such as the value and the read of the initial state.
// A fault in β, a norm or a gate only changes their weights, while rounding changes each element by
// itself. So the error that no such weights account for must still be as large as rounding leaves.
func (e *evidence) firstTokenIsRounded(o *Verdict) bool {
	first := opening(e.p, longestSequence(e.p), 1)
	if first.computeOutputs() != nil {
		return false
	}
	got, want := first.got(o.Tensor), first.truth(o.Tensor)

	// Halving each input in turn gives the same vectors other weights.
	reweighted := []*wide{want}
	for id := range rule.Inputs {
		if !e.p.Has(id) {
			continue
		}
		first.loadInputs(nil)
		changeInputs(times(0.5), id)(first)
		if first.computeOutputs() != nil {
			return false
		}
		reweighted = append(reweighted, first.truth(o.Tensor))
	}

	var unexplained float64
	for head := range got.Dim(2) {
		var vectors [][]float64
		for _, x := range reweighted {
			vectors = append(vectors, row(x, 0, head))
		}
		unexplained += squaredNorm(outsideSpan(row(got, 0, head), vectors))
	}
	return math.Sqrt(unexplained/squaredNorm(want.Data())) >= tf32Noise/4
}

// outsideSpan returns the part of x that no weighted sum of some vectors accounts for.
func outsideSpan(x []float64, vectors [][]float64) []float64 {
	var basis [][]float64
	remainder := func(x []float64) []float64 {
		x = slices.Clone(x)
		for _, unit := range basis {
			floats.AddScaled(x, -floats.Dot(x, unit), unit)
		}
		return x
	}
	for _, vector := range vectors {
		const float64Rounding = 1e-9
		fresh := remainder(vector)
		if length := floats.Norm(fresh, 2); length > float64Rounding*floats.Norm(vector, 2) {
			floats.Scale(1/length, fresh)
			basis = append(basis, fresh)
		}
	}
	return remainder(x)
}
