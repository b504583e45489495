package suite

import (
	"cmp"
	"flag"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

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
	copy(one.Slice(1, token, token+1).Data(), do.Slice(1, token, token+1).Data())
	return outputs{O: one}
}

var manyHeads = flag.Bool("heads", false, "measure a loss on one token over 160 heads")

func logSigmoid(r *rand.Rand) float64 { return 16 * synth.Mild(r) }

// headNorms returns the size of each head of a [1,T,H,·] tensor.
func headNorms(x *tensor.Tensor[float64]) []float64 {
	norms := make([]float64, x.Dim(2))
	for h := range norms {
		for _, v := range x.Slice(2, h, h+1).Contiguous().Data() {
			norms[h] = math.Hypot(norms[h], v)
		}
	}
	return norms
}

func median(x []float64) float64 { return slices.Sorted(slices.Values(x))[len(x)/2] }

// Under strong gates each gradient is then a product of one or two dot products, and
// about one head in a hundred cancels by chance to a hundredth of the usual size. So
// this holds the error to the larger of a head's own size and a tenth of the median's,
// and requires the median head to be as accurate as one rounding allows.
func TestLossOnOneToken(t *testing.T) {
	regimes := map[string]random.Draw{"-5": random.Constant(-5), "logsigmoid": logSigmoid}
	eachRule(t, func(t *testing.T, op *rule.Rule) {
		if testing.Short() && op != rules.GLA {
			t.Skip("long")
		}
		t.Parallel()
		for name, regime := range regimes {
			// The last token, the first of a tile, and one inside a tile.
			for i, token := range []int{255, 128, 70}[:unlessShort(3, 1)] {
				heads := 16
				if *manyHeads {
					heads = 160
				}
				in, grad := regimeSpec(synth.Spec{Rule: op, T: 256, H: heads, K: 64, V: 64, Gate: tokenAndKey[i/2], Regime: regime, Norm: true})
				grad = lossOn(grad.O, token)
				want := expect(t, in, grad)
				for result, got := range run(t, in, grad, rule.Options{}) {
					diff, err := verify.Compare(want, result, got)
					require.NoError(t, err)
					require.Less(t, median(diff.Heads), 5e-7, "%s, gates %s, token %d", result, name, token)
					if result == verify.FinalState {
						continue
					}
					sizes, past := headNorms(cmp.Or(map[string]*tensor.Tensor[float64]{verify.DGamma: want[verify.DG]}[result], want[result])), 0
					for h, e := range diff.Heads {
						require.LessOrEqual(t, e*min(10*sizes[h]/median(sizes), 1), verify.Tolerance(result), "%s, gates %s, token %d", result, name, token)
						if e > verify.Tolerance(result) {
							past++
						}
					}
					if result == verify.DG || past > 0 {
						t.Logf("gates %s, token %d, %s: median %.1e, worst %.1e, %d of %d heads past the promise", name, token, result, median(diff.Heads), diff.Max(), past, heads)
					}
				}
			}
		}
	})
}

// The mirror image: one huge value, whose share of the gates' gradient dies away in
// time. Drift would show in every head, and chance cancellation in only a few.
func TestOneLargeValue(t *testing.T) {
	eachRule(t, func(t *testing.T, op *rule.Rule) {
		in, grad := regimeSpec(synth.Spec{Rule: op, T: 500, H: 4, K: 32, V: 32, Gate: synth.Key, Regime: random.Constant(-3), State: true})
		for i := range in.V.Slice(1, 5, 6).Data() {
			in.V.Slice(1, 5, 6).Data()[i] *= 1e6
		}
		want, got := expect(t, in, grad), run(t, in, grad, rule.Options{})
		requireAgrees(t, want, got)
		diff, err := verify.Compare(want, verify.DG, got[verify.DG])
		require.NoError(t, err)
		require.Less(t, median(diff.Heads), 5e-7)
	})
}
