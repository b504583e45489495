package suite

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/mat"

	"github.com/linattn/linattn/internal/check/random"
	"github.com/linattn/linattn/internal/check/rules"
	"github.com/linattn/linattn/internal/check/synth"
	"github.com/linattn/linattn/internal/check/verify"
	"github.com/linattn/linattn/internal/rule"
	"github.com/linattn/linattn/tensor"
)

// lossOn returns the gradient at O of a loss on one token, as in a classifier.
func lossOn(do *floats, token int) outputs {
	one := zeros(do.Shape()...)
	copy(at(one, tokenAxis, token).Data(), at(do, tokenAxis, token).Data())
	return outputs{O: one}
}

func logSigmoid(r *rand.Rand) float64 { return 16 * synth.Mild(r) }

// headNorms returns the size of each head of a [1,T,H,·] tensor.
func headNorms(x *tensor.Tensor[float64]) []float64 {
	norms := make([]float64, x.Dim(headAxis))
	for head := range norms {
		values := at(x, headAxis, head).Contiguous().Data()
		norms[head] = mat.NewVecDense(len(values), values).Norm(2)
	}
	return norms
}

func median(x []float64) float64 { return slices.Sorted(slices.Values(x))[len(x)/2] }

func TestLossOnOneToken(t *testing.T) {
	length := size{short: 32, usual: 48, long: 256}.chosen()
	heads := size{short: 16, usual: 16, long: 160}.chosen()
	places := []struct {
		name  string
		token int
		gate  synth.Gate
	}{
		{"the last token", length - 1, synth.Token},
		{"the first of a tile", length / 32 * 16, synth.Token},
		{"inside a tile", length/4 + 6, synth.Key},
	}[:size{short: 1, usual: 3}.chosen()]

	eachRule(t, func(t *testing.T, op *rule.Rule) {
		skipWithout(t, op, rule.G)
		for _, regime := range []regime{{"-5", random.Constant(-5)}, {"logsigmoid", logSigmoid}} {
			for _, place := range places {
				t.Run(regime.name+","+place.name, func(t *testing.T) {
					spec := synth.Spec{Rule: op, T: length, H: heads, K: 64, V: 64, Gate: place.gate, Norm: true}
					spec.Regime = regime.draw
					c := drawWithZeroGamma(t, spec)
					c.grad = lossOn(c.grad.O, place.token)
					requireAgreesButForChance(c)
				})
			}
		}
	})
}

// requireAgreesButForChance is for a loss on one token. Under strong gates each gradient is then
// a product of one or two dot products, and about one head in a hundred cancels by chance to a
// hundredth of the usual size. So this measures a head's error against the larger of its own size
// and a tenth of the median's, and requires the median head to be as accurate as one rounding allows.
func requireAgreesButForChance(c call) {
	want := c.expect()
	for name, got := range c.run() {
		diff := compare(c.t, want, name, got)
		require.Less(c.t, median(diff.Heads), 5e-7, name)
		if verify.IsState(name) {
			continue
		}

		terms := want[name]
		if name == verify.DGamma {
			terms = want[verify.DG]
		}
		norms := headNorms(terms)
		floor := median(norms) / 10
		pastThePromise := 0
		for head, relative := range diff.Heads {
			require.LessOrEqual(c.t, relative*min(norms[head]/floor, 1), verify.Tolerance(name), name)
			if relative > verify.Tolerance(name) {
				pastThePromise++
			}
		}
		if name == c.nameOf(rule.G) || pastThePromise > 0 {
			c.t.Logf("%s: median %.1e, worst %.1e, %d of %d heads past the promise",
				name, median(diff.Heads), diff.Max(), pastThePromise, len(norms))
		}
	}
}

// This is the mirror image of a loss on one token: one huge value, whose share of the gates'
// gradient dies away in time. Drift would show in every head, and chance cancellation in only a few.
func TestOneLargeValue(t *testing.T) {
	eachRule(t, func(t *testing.T, op *rule.Rule) {
		skipWithout(t, op, rule.G)
		if !rules.Of(op).LinearInV {
			t.Skip("only a rule that is linear in V is sure to take a huge value")
		}
		spec := synth.Spec{Rule: op, T: 500, H: 4, K: 32, V: 32, Gate: synth.Key, State: true}
		spec.Regime = random.Constant(-3)
		c := drawWithZeroGamma(t, spec)
		scale(at(c.in.V, tokenAxis, 5), 1e6)

		want := c.expect()
		got := c.run()
		c.requireAgrees(want, got)
		dg := c.nameOf(rule.G)
		require.Less(t, median(compare(t, want, dg, got[dg]).Heads), 5e-7)
	})
}
