package attention_test

import (
	"math"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/linattn/linattn/internal/check/synth"
	"github.com/linattn/linattn/internal/check/verify"
	"github.com/linattn/linattn/internal/rule"
	"github.com/linattn/linattn/tensor"
)

// The oracle multiplies by nothing that is hidden, so its NaNs are those that cannot be avoided.
func TestNaNReachesOnlyWhatDependsOnIt(t *testing.T) {
	const tokens, width, spoiled = 150, 4, 100
	bothRules(t, func(t *testing.T, op *rule.Rule) {
		for _, where := range []string{"Q", "K", "V", "grad.O"} {
			t.Run(where, func(t *testing.T) {
				in, grad := synth.Spec{Rule: op, T: tokens, H: 1, K: width, V: width}.Make()
				tensors := map[string]*tensor.Tensor[float32]{"Q": in.Q, "K": in.K, "V": in.V, "grad.O": grad.O}
				tensors[where].Data()[spoiled*width] = nan

				want, err := verify.Expect(in, grad)
				require.NoError(t, err)
				for name, got := range run(t, in, grad, rule.Options{}) {
					for i, truth := range want[name].Data() {
						if math.IsNaN(truth) != math.IsNaN(float64(got.Data()[i])) {
							t.Fatalf("element %d of %s is %v, want %v", i, name, got.Data()[i], truth)
						}
					}
				}
			})
		}
	})
}
