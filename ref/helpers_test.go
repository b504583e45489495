package ref_test

import (
	"testing"

	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/mat"

	"github.com/linattn/linattn/internal/check/random"
	"github.com/linattn/linattn/internal/check/rules"
	"github.com/linattn/linattn/internal/check/synth"
	"github.com/linattn/linattn/internal/rule"
	"github.com/linattn/linattn/ref"
	"github.com/linattn/linattn/tensor"
)

type wide = tensor.Tensor[float64]

// eachProblemOf covers every gate of a rule, with plain, grouped and packed inputs.
func eachProblemOf(t *testing.T, op *rule.Rule, test func(*testing.T, rules.Args, ref.Outputs)) {
	for _, gate := range synth.Gates(op) {
		for name, spec := range map[string]synth.Spec{
			"batch":        {B: 2, T: 7, H: 2, K: 3, V: 2},
			"more queries": {T: 5, Hq: 4, Hk: 1, H: 2, K: 2, V: 3, State: true},
			"more values":  {T: 10, Hq: 2, Hk: 2, H: 4, K: 2, V: 1, State: true},
			"packed":       {T: 9, H: 1, K: 2, V: 2, Offsets: []int{0, 0, 4, 4, 9}, State: true},
		} {
			t.Run(string(gate)+"/"+name, func(t *testing.T) {
				spec.Rule = op
				spec.Gate = gate
				spec.Norm = gate != synth.Token
				spec.Regime = random.Uniform(-1, -0.01) // a finite difference must not cross 0
				in, grad := spec.Make()
				in.Scale = 0.7
				widen := tensor.Convert[float64, float32]
				test(t, in, ref.Outputs{O: widen(grad.O), State: widen(grad.State)})
			})
		}
	}
}

// requireDerivatives holds each gradient to finite differences in its input, which forward must read
// afresh at each call.
func requireDerivatives(
	t *testing.T, grad ref.Outputs, forward func() (ref.Outputs, error), inputs, gradients []*wide,
) {
	loss := func() float64 {
		out, err := forward()
		require.NoError(t, err)
		sum := mat.Dot(asVector(out.O), asVector(grad.O))
		if grad.State != nil {
			sum += mat.Dot(asVector(out.State), asVector(grad.State))
		}
		return sum
	}
	for n, input := range inputs {
		if input == nil {
			require.Nil(t, gradients[n], "input %d", n)
			continue
		}
		const step = 1e-6
		values := input.Data()
		for i, x := range values {
			values[i] = x + step
			above := loss()
			values[i] = x - step
			below := loss()
			values[i] = x
			require.InDelta(t, (above-below)/(2*step), gradients[n].Data()[i], 1e-6, "input %d at %d", n, i)
		}
	}
}

func asVector(x *wide) mat.Vector { return mat.NewVecDense(len(x.Data()), x.Data()) }
