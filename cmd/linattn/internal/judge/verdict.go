package judge

import (
	"math"
	"slices"

	"github.com/linattn/linattn/cmd/linattn/internal/dump"
	"github.com/linattn/linattn/internal/check/measure"
	"github.com/linattn/linattn/internal/check/verify"
	"github.com/linattn/linattn/internal/checkpoint/safetensors"
	"github.com/linattn/linattn/ref"
)

// rowAllowance is how many times a head's tolerance one row gets: the worst of
// thousands lies about four standard deviations out.
const rowAllowance = 4

// A Verdict is the judgement of one result.
type Verdict struct {
	dump.Tensor
	ref.Diff          // Worst is in the file's order of axes
	Tolerance float64 // of a head
	RowError  float64 // of the worst row, as in ref.CompareRows
	WorstRow  []int   // the index of its first element, in the operators' order of axes

	// These are set only for a wrong result.
	Map   *Map
	Where string // the error lies
	Cause string // if the evidence fits one

	name  string
	table *measure.Table
}

func newVerdict(p *dump.Problem, name string, t dump.Tensor, tolerance float64) *Verdict {
	// A float16 kernel's products underflow, even on their way to a wider result.
	shape, smallest := t.Values.Shape(), t.Values.Smallest()
	if v := p.Tensors["v"]; v.Type == safetensors.F16 {
		smallest = v.Values.Smallest()
	}
	return &Verdict{Tensor: t, Tolerance: tolerance, name: name, table: measure.New(shape, headAxis(name, shape), smallest)}
}

// RowTolerance returns the error allowed in one row.
func (v *Verdict) RowTolerance() float64 { return min(rowAllowance*v.Tolerance, math.MaxFloat64) }

// Right reports whether every head and every row is within its tolerance.
func (v *Verdict) Right() bool { return v.error() <= v.Tolerance }

// error returns the least tolerance at which the result would be right.
func (v *Verdict) error() float64 { return max(v.Max(), v.RowError/rowAllowance) }

// WorstToken returns the token of the worst row, counted along T, if the result has tokens.
func (v *Verdict) WorstToken() (token int, ok bool) {
	if v.name == verify.DGamma || verify.IsState(v.name) {
		return 0, false
	}
	return v.WorstRow[1], true
}

func (v *Verdict) summarise(layout dump.Layout) {
	heads, worst := v.table.HeadErrors()
	v.Diff = ref.Diff{Heads: heads, GotNonFinite: v.table.GotNonFinite, WantNonFinite: v.table.WantNonFinite}
	for _, axis := range layout.Axes(v.name, len(worst)) {
		v.Worst = append(v.Worst, worst[axis])
	}
	v.RowError, v.WorstRow = v.table.WorstRow()
}

func (v *Verdict) wrongHeads() (heads []int) {
	for h, relative := range v.Heads {
		if relative > v.Tolerance || slices.Max(v.table.RowErrors(h)) > v.RowTolerance() {
			heads = append(heads, h)
		}
	}
	return heads
}
