package judge

import (
	"github.com/linattn/linattn/cmd/linattn/internal/dump"
	"github.com/linattn/linattn/internal/checkpoint/safetensors"
	"github.com/linattn/linattn/internal/rule"
)

// tolerances has the error allowed in a head, for each type. Each leaves a sound kernel several
// times its usual error.
var tolerances = map[safetensors.Type]float64{
	safetensors.F64:  1e-10,
	safetensors.F32:  5e-5,
	safetensors.F16:  4e-3,
	safetensors.BF16: 2e-2,
}

// roundoff has the largest relative error of rounding to each type.
var roundoff = map[safetensors.Type]float64{
	safetensors.F64:  0x1p-53,
	safetensors.F32:  0x1p-24,
	safetensors.F16:  0x1p-11,
	safetensors.BF16: 0x1p-8,
}

const (
	// rowAllowance is how many times a head's tolerance one row gets. The worst of thousands of
	// rows lies about four standard deviations out.
	rowAllowance = 4

	// gammaAllowance is how many times the usual tolerance the gradient at Gamma gets, because it
	// is a long sum that cancels.
	gammaAllowance = 4
)

// tolerance returns the error allowed in a head of a result. Unless the user has set it, it suits
// the narrowest type among the arguments and that result.
func (c *Case) tolerance(p *dump.Problem, result dump.Tensor) float64 {
	if c.Tolerance > 0 {
		return c.Tolerance
	}
	tolerance := tolerances[result.Type]
	for _, t := range p.Tensors {
		if !t.IsResult() {
			tolerance = max(tolerance, tolerances[t.Type])
		}
	}
	if result.ID == rule.Gamma {
		return gammaAllowance * tolerance
	}
	return tolerance
}
