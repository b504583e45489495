package judge

// The hypotheses in this file are that the kernel changes one of its inputs before it uses it.

import (
	"fmt"
	"math"
	"slices"

	"github.com/linattn/linattn/cmd/linattn/internal/dump"
	"github.com/linattn/linattn/internal/checkpoint/safetensors"
	"github.com/linattn/linattn/internal/rule"
	"github.com/linattn/linattn/tensor"
)

// changeInputs returns an edit that replaces each element of some inputs by a function of it.
func changeInputs(f func(float64) float64, ids ...rule.ID) func(*piece) {
	return func(p *piece) {
		for _, id := range ids {
			carried := id == rule.State && !p.isFirst()
			if !carried {
				update(*input(&p.in, id), f)
			}
		}
	}
}

// changedInputs returns the hypothesis that the kernel uses a function of some inputs.
func changedInputs(cause string, f func(float64) float64, ids ...rule.ID) hypothesis {
	return hypothesis{
		cause:     cause,
		claims:    eachPassBut(ids...),
		variation: variation{edit: changeInputs(f, ids...)},
	}
}

// misusedBeta proposes the slips with β. Models that allow negative eigenvalues double it, and a
// kernel and its caller can disagree about which of them does that, or applies the sigmoid.
func (e *evidence) misusedBeta() []hypothesis {
	if e.p.Tensor(dump.Operand(rule.Beta)).Values == nil {
		return nil
	}
	one := func(float64) float64 { return 1 }
	sigmoid := func(x float64) float64 { return 1 / (1 + math.Exp(-x)) }
	return []hypothesis{
		changedInputs("the kernel doubles beta", times(2), rule.Beta),
		changedInputs("the kernel halves beta", times(0.5), rule.Beta),
		changedInputs("the kernel ignores beta, and takes it as 1", one, rule.Beta),
		changedInputs("the kernel applies a sigmoid to beta. Save beta after the sigmoid", sigmoid, rule.Beta),
	}
}

// roundedInputs proposes that the kernel rounds one input to a narrower type than it was saved in.
func (e *evidence) roundedInputs() []hypothesis {
	// Rounding an input cannot be what puts a bfloat16 kernel past its tolerance, nor any far past it.
	const largestEffect = 0.25
	couldBeRounding := func(v *Verdict) bool {
		return v.Tolerance < tolerances[safetensors.BF16] && v.error() < largestEffect
	}
	if !slices.ContainsFunc(e.first.wrong(), couldBeRounding) {
		return nil
	}
	var all []hypothesis
	for _, t := range e.p.Tensors {
		if t.IsGradient || t.IsResult() || t.Values.All(isBFloat16) {
			continue
		}
		// Saving the input in the narrow type would give every result that type's tolerance.
		const format = "the kernel rounds %s to %s. " +
			"If you mean it to, save the rounded values, in the same type as now"
		name := t.Name
		if isGate(t.ID) {
			name = "the gates"
		}
		all = append(all, changedInputs(fmt.Sprintf(format, name, "bfloat16"), toBFloat16, t.ID))
		// float16 has the bits of TF32, so for a vector this could not be told from a product in that.
		if t.ID == rule.Beta || isGate(t.ID) {
			all = append(all, changedInputs(fmt.Sprintf(format, name, "float16"), toFloat16, t.ID))
		}
	}
	return all
}

func toBFloat16(x float64) float64 { return float64(tensor.NewBFloat16(float32(x)).Float32()) }
func toFloat16(x float64) float64  { return float64(tensor.NewFloat16(float32(x)).Float32()) }
func isBFloat16(x float64) bool    { return toBFloat16(x) == x }

// epsilonOutsideRoot proposes that the kernel's norm divides by ‖x‖ + ε. That is close to a norm
// with a much smaller ε under the root, so it has to fit ten times as well as usual.
func (e *evidence) epsilonOutsideRoot() []hypothesis {
	if e.NormEpsilon == 0 {
		return nil
	}
	divisor := func(squaredNorm float64) float64 { return math.Sqrt(squaredNorm) + e.NormEpsilon }
	return []hypothesis{{
		cause:      "the kernel adds ε outside the root: it divides q and k by √(Σx²) + ε, not by √(Σx² + ε)",
		claims:     eachPassBut(rule.Q, rule.K),
		variation:  variation{edit: func(p *piece) { normalise(&p.in, divisor) }},
		retolerate: times(0.1),
	}}
}
