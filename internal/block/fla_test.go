package block_test

import (
	"math"
	"testing"

	"github.com/linattn/linattn/internal/block"
	"github.com/linattn/linattn/internal/neural"
	"github.com/linattn/linattn/internal/test/blockcheck"
)

func TestMixersOfFLA(t *testing.T) {
	bare := block.LinearAttention{Hidden: hidden, Heads: 2, KeyHeads: 2, KeyWidth: 2, ValueWidth: 2}
	bare.NormEpsilon = epsilon
	full := bare
	full.KeyHeads, full.ConvTaps = 1, 3
	full.FeatureMap, full.OutputGate = neural.GELU, neural.SiLUAfter
	full.Norm = []string{"norm"}

	delta := block.DeltaNet{Hidden: hidden, Heads: 2, KeyWidth: 3, ValueWidth: 2, NormEpsilon: epsilon}
	delta.Activation, delta.BetaMultiplier = neural.ELUPlusOne, 2
	summed := delta
	summed.SumNorm, summed.ConstantBeta = true, true
	delta.ConvTaps, delta.OutputGate = 3, neural.SiLUAfter

	runAll(t, map[string]blockcheck.Load{
		"bare GLA":           block.GLA{LinearAttention: bare, LeastGate: float32(math.Inf(-1))}.Load,
		"GLA":                block.GLA{LinearAttention: full, LeastGate: -9}.Load,
		"retention":          block.Retention{LinearAttention: full, Rotary: neural.PlainRotary(2, 9)}.Load,
		"DeltaNet":           delta.Load,
		"DeltaNet with sums": summed.Load,
	})
}
