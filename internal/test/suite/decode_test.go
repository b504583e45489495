package suite

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/linattn/linattn/gla"
	"github.com/linattn/linattn/internal/check/synth"
	"github.com/linattn/linattn/internal/check/verify"
	"github.com/linattn/linattn/internal/rule"
	"github.com/linattn/linattn/internal/simd"
)

// decode runs the first tokens in one call and then the others one at a time,
// with the state updated in place.
func decode[E gla.Element](t require.TestingT, in rule.Args[E, float32], prefill int) rule.Results[E, float32] {
	out, _ := destinations(in)
	require.NoError(t, rule.ForwardInto(rule.Results[E, float32]{O: out.O.Slice(1, 0, prefill), State: out.State}, tokens(in, 0, prefill), rule.Options{}))
	in.State = out.State
	for i := prefill; i < in.Q.Dim(1); i++ {
		require.NoError(t, rule.ForwardInto(rule.Results[E, float32]{O: out.O.Slice(1, i, i+1), State: out.State}, tokens(in, i, i+1), rule.Options{}))
	}
	return out
}

func TestPrefillThenDecode(t *testing.T) {
	eachRuleAndSet(t, func(t *testing.T, op *rule.Rule, set simd.Set) {
		for _, gate := range synth.Gates(op) {
			for _, heads := range [][3]int{{2, 2, 2}, {6, 2, 2}, {2, 1, 4}} {
				in, grad := synth.Spec{Rule: op, Norm: true, B: 2, T: 60, Hq: heads[0], Hk: heads[1], H: heads[2], K: 21, V: 37, Gate: gate, State: true}.Make()
				requireAgrees(t, expect(t, in, grad), verify.Collect(decode(t, in, 41), gradients{Rule: in.Rule}), gate, heads)
			}
		}
	})
}
