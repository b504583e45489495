package judge

import (
	"fmt"
	"math"
	"slices"
)

// expRange is the logarithm of the largest float32.
const expRange = 88.72

// overflow fits if the heads that are not finite are just those whose gates, summed
// over a chunk, pass the range of exp.
func (e *evidence) overflow() string {
	var broken []int
	for h, relative := range e.result.Heads {
		if math.IsInf(relative, 1) {
			broken = append(broken, h)
		}
	}
	if e.result.GotNonFinite == 0 {
		return ""
	}
	for _, chunk := range e.chunks() {
		sums, heads := e.steepestSums(chunk), len(e.result.Heads)
		var steep []int
		for h := range heads {
			// A result has one head for each group of states, or several for each state.
			if first := h * len(sums) / heads; slices.Min(sums[first:max((h+1)*len(sums)/heads, first+1)]) < -expRange {
				steep = append(steep, h)
			}
		}
		if !slices.Equal(steep, broken) {
			continue
		}
		if math.IsInf(slices.Min(sums), -1) {
			return fmt.Sprintf("gates of -Inf in %s: the difference of two running sums of them is NaN", headList(steep))
		}
		return fmt.Sprintf("overflow in %s: the gates sum to %.4g within a chunk of %d, and exp(%.4g) is past float32's exp(%v)",
			headList(steep), slices.Min(sums), chunk, -slices.Min(sums), expRange)
	}
	return ""
}

// steepestSums returns each state's lowest sum of gates within a chunk.
func (e *evidence) steepestSums(chunk int) []float64 {
	p, in := e.Problem, e.Problem.Inputs
	var gates []float64
	if in.G != nil {
		gates = in.G.Contiguous().Data()
	}
	steepest, sums := make([]float64, p.H), make([]float64, p.H*p.GateWidth)
	for n := range p.N {
		s := p.Sequence(n)
		for t := range s.Len {
			if t%chunk == 0 {
				clear(sums)
			}
			for i := range sums {
				h := i / p.GateWidth
				if in.Gamma != nil {
					sums[i] += in.Gamma.Data()[h]
				}
				if gates != nil {
					sums[i] += gates[(s.Batch*p.T+s.Start+t)*len(sums)+i]
				}
				steepest[h] = min(steepest[h], sums[i])
			}
		}
	}
	return steepest
}

func headList(heads []int) string {
	if len(heads) == 1 {
		return fmt.Sprint("head ", heads[0])
	}
	return fmt.Sprint("heads ", heads)
}
