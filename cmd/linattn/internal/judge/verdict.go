package judge

import (
	"math"
	"slices"

	"github.com/linattn/linattn/cmd/linattn/internal/dump"
	"github.com/linattn/linattn/internal/check/measure"
	"github.com/linattn/linattn/internal/checkpoint/safetensors"
	"github.com/linattn/linattn/internal/rule"
	"github.com/linattn/linattn/ref"
)

// A Verdict is the judgement of one result.
type Verdict struct {
	dump.Tensor
	ref.Diff          // whose Worst is in the file's order of axes
	Tolerance float64 // of a head
	RowError  float64 // of the worst row, as in ref.CompareRows

	// These are set only for a wrong result.
	Map   *Map
	Where string // says in words which heads and tokens are wrong
	Cause string // is empty unless the evidence fits one

	table    *measure.Table
	worstRow []int // the index of its first element, in the operators' order of axes
}

func newVerdict(p *dump.Problem, result dump.Tensor, tolerance float64) *Verdict {
	smallest := result.Values.Smallest()
	// A float16 kernel's products underflow, even on their way to a wider result.
	if values := p.Tensor(dump.Operand(rule.V)); values.Type == safetensors.F16 {
		smallest = values.Values.Smallest()
	}
	table := measure.New(result.Values.Shape(), result.HeadAxis(), smallest)
	return &Verdict{Tensor: result, Tolerance: tolerance, table: table}
}

// RowTolerance returns the error allowed in one row.
func (v *Verdict) RowTolerance() float64 { return min(rowAllowance*v.Tolerance, math.MaxFloat64) }

// Right reports whether every head and every row is within its tolerance.
func (v *Verdict) Right() bool { return v.error() <= v.Tolerance }

func (v *Verdict) wrong() bool { return !v.Right() }

// unexplained reports whether the result is wrong, and has no cause yet.
func (v *Verdict) unexplained() bool { return v.wrong() && v.Cause == "" }

// error returns the least tolerance at which the result would be right.
func (v *Verdict) error() float64 { return max(v.Max(), v.RowError/rowAllowance) }

// WorstToken returns the token of the worst row, counted along T, if the result has tokens.
func (v *Verdict) WorstToken() (token int, ok bool) {
	if !v.HasTokens() {
		return 0, false
	}
	return v.worstRow[1], true
}

// summarise sets the errors from the table.
func (v *Verdict) summarise(layout dump.Layout) {
	heads, worst := v.table.HeadErrors()
	v.Diff = ref.Diff{Heads: heads, GotNonFinite: v.table.GotNonFinite, WantNonFinite: v.table.WantNonFinite}
	for _, axis := range layout.Permutation(v.Role, len(worst)) {
		v.Worst = append(v.Worst, worst[axis])
	}
	v.RowError, v.worstRow = v.table.WorstRow()
}

// wrongHeads lists the heads that are wrong as a whole, or in some row.
func (v *Verdict) wrongHeads() []int {
	var heads []int
	for head, relative := range v.Heads {
		if relative > v.Tolerance || slices.Max(v.table.RowErrors(head)) > v.RowTolerance() {
			heads = append(heads, head)
		}
	}
	return heads
}
