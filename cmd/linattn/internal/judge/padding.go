package judge

import (
	"fmt"
	"math"

	"github.com/linattn/linattn/internal/check/measure"
	"github.com/linattn/linattn/internal/rule"
)

// paddedTail fits a final state that was decayed by Gamma over the padding of its last chunk too.
// Each row is then short by that decay, or is not finite where the inverse of the decay overflows.
func (e *evidence) paddedTail(v *Verdict) string {
	if v.ID != rule.FinalState || !e.p.Has(rule.Gamma) || v.table.Squares == 0 {
		return ""
	}
	fitsRow := v.isShortBy
	format := "the state decays through the padding of the last partial chunk of %d"
	if v.GotNonFinite > 0 {
		fitsRow = v.overflowsBy
		format = "overflow in the last partial chunk of %d: the gates of its padding sum past float32's " +
			fmt.Sprintf("exp(%v)", expRange)
	}
	for _, chunk := range e.chunks() {
		if e.paddingFits(v, chunk, fitsRow) {
			return fmt.Sprintf(format, chunk)
		}
	}
	return ""
}

// A paddingTest reports whether a row of the final state fits a sum of gates over the padding.
type paddingTest func(gates float64, head, position int) bool

func (e *evidence) paddingFits(v *Verdict, chunk int, fitsRow paddingTest) bool {
	gammas := e.p.Input(rule.Gamma).Wide().Data()
	for n, positions := range e.positions(v) {
		padding := (chunk - e.p.Sequence(n).Len%chunk) % chunk
		for head, gamma := range gammas {
			for position := positions.lo; position < positions.hi; position++ {
				if !fitsRow(gamma*float64(padding), head, position) {
					return false
				}
			}
		}
	}
	return true
}

func (v *Verdict) isShortBy(gates float64, head, position int) bool {
	row := v.table.Row(head, position)
	norm := math.Sqrt(row.Norm)
	lost := -math.Expm1(gates) * norm
	return math.Abs(math.Sqrt(row.Error)-lost) <= v.RowTolerance()*norm
}

func (v *Verdict) overflowsBy(gates float64, head, position int) bool {
	if !measure.Finite(v.table.Row(head, position).Error) {
		return gates < -nearRange
	}
	isRight := v.Map.Excess[head][position] <= 1
	return isRight && gates > -expRange
}
