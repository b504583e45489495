package suite

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/linattn/linattn/internal/check/random"
	"github.com/linattn/linattn/internal/check/synth"
	"github.com/linattn/linattn/internal/rule"
)

// A regime is a way to draw gates.
type regime struct {
	name string
	draw random.Draw
}

var regimes = []regime{
	{"mild", synth.Mild},
	{"0", random.Constant(0)},
	{"-1e-8", random.Constant(-1e-8)},
	{"-1e-6", random.Constant(-1e-6)},
	{"-1e-4", random.Constant(-1e-4)},
	{"-1 to 0", random.Uniform(-1, 0)},
	{"-12 to -8", random.Uniform(-12, -8)},
	{"-60 to -40", random.Uniform(-60, -40)},
	{"-110 to -70", random.Uniform(-110, -70)},
	{"5% at -1e4", sometimes(0.05, -1e4, -0.01)},
	{"5% at -Inf", sometimes(0.05, math.Inf(-1), -0.01)},
	{"-30, 1% at 0", sometimes(0.01, 0, -30)},
	{"any", anyGate},
}

// sometimes draws the rare gate with some probability, and otherwise the usual one.
func sometimes(probability, rare, usual float64) random.Draw {
	return func(r *rand.Rand) float64 {
		if r.Float64() < probability {
			return rare
		}
		return usual
	}
}

// anyGate draws from -1e-9 to -1e3, evenly in the exponent, and now and then an end of the legal range.
func anyGate(r *rand.Rand) float64 {
	ordinary := -math.Pow(10, 12*r.Float64()-9)
	extremes := []float64{0, math.Inf(-1), -3e38}
	if i := r.IntN(40); i < len(extremes) {
		return extremes[i]
	}
	return ordinary
}

// changingRegime returns a draw that moves to another regime after each run of up to 300 gates.
func changingRegime() random.Draw {
	var current regime
	left := 0
	return func(r *rand.Rand) float64 {
		left--
		if left < 0 {
			current = oneOf(r, regimes...)
			left = r.IntN(300)
		}
		return current.draw(r)
	}
}

// drawWithZeroGamma gives a rule that has a Gamma one of zeros. Its gradient is then checked,
// and yet G alone sets the regime.
func drawWithZeroGamma(t *testing.T, spec synth.Spec) call {
	c := draw(t, spec)
	if spec.Rule.Has(rule.Gamma) {
		c.in.Gamma = zeros(spec.H)
	}
	return c
}

// eachRegime runs a test of one rule for every regime and width of gate, and logs the errors that
// it returns. A rule with no gates is run once.
func eachRegime(t *testing.T, spec synth.Spec, test func(call) worstErrors) {
	for i, regime := range regimes {
		if i > 0 && !spec.Rule.Has(rule.G) {
			break
		}
		t.Run(regime.name, func(t *testing.T) {
			spec.Regime = regime.draw
			spec.Seed = uint64(i)
			spec.State = true
			spec.Norm = inTurn(i, true, false)
			worst := worstErrors{}
			for _, gate := range gateWidths(spec.Rule) {
				spec.Gate = gate
				worst.add(test(drawWithZeroGamma(t, spec)))
			}
			t.Log(worst)
		})
	}
}
