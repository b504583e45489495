package block_test

import (
	"math"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/linattn/linattn/internal/block"
	"github.com/linattn/linattn/internal/neural"
)

// Saved slots hold digests of these texts, so a change here would make them unreadable.
func TestRecurrencesKeepTheirTexts(t *testing.T) {
	gla := func(featureMap neural.Activation, leastGate float64) block.GLA {
		return block.GLA{LinearAttention: block.LinearAttention{FeatureMap: featureMap}, LeastGate: float32(leastGate)}
	}
	for want, mixer := range map[string]block.Mixer{
		"gla identity -Inf": gla(neural.Identity, math.Inf(-1)),
		"gla relu -0.1":     gla(neural.ReLU, -0.1),
		"gla relu2 -1":      gla(neural.ReLUSquared, -1),
		"gla sigmoid -1":    gla(neural.Sigmoid, -1),
		"gla logsigmoid -1": gla(neural.LogSigmoid, -1),
		"gla gelu-tanh -1":  gla(neural.GELUByTanh, -1),

		"deltanet silu":                   block.DeltaNet{Activation: neural.SiLU},
		"deltanet elu+1 sum-norm":         block.DeltaNet{Activation: neural.ELUPlusOne, SumNorm: true},
		"deltanet identity constant-beta": block.DeltaNet{ConstantBeta: true},
		"deltanet identity 2":             block.DeltaNet{BetaMultiplier: 2},

		"gated-deltanet":   block.GatedDeltaNet{},
		"gated-deltanet 2": block.GatedDeltaNet{BetaMultiplier: 2},
		"kda":              block.KDA{},
		"kda -5":           block.KDA{Bounded: true, LowerBound: -5},
	} {
		assert.Equal(t, want, mixer.Recurrence())
	}
}
