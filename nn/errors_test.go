package nn_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/linattn/linattn/decay"
	"github.com/linattn/linattn/gla"
	"github.com/linattn/linattn/nn"
	"github.com/linattn/linattn/pool"
	"github.com/linattn/linattn/tensor"
)

func TestBadArgumentsWriteNothing(t *testing.T) {
	memory := filled(7, tokens+1, channels)
	dst, shifted := memory.Slice(0, 0, tokens), memory.Slice(0, 1, tokens+1)
	x, short := normal(1, tokens, channels), normal(1, tokens-1, channels)
	for name, p := range newPieces() {
		cases := map[string]error{
			"wrong shape: x is nil":              p.forward(dst, nil, 0),
			"wrong shape: dst is nil":            p.forward(nil, x, 0),
			"x has shape [1 3 4]":                p.forward(dst, normal(1, 1, tokens, channels), 0),
			"dst has shape [2 4], want [3 4]":    p.forward(short, x, 0),
			"dst shares memory with x":           p.forward(dst, shifted, 0),
			"option out of range: Workers is -1": p.forward(dst, x, -1),
		}
		if p.backward != nil {
			cases["wrong shape: dy is nil"] = p.backward(dst, nil, x, 0)
			cases["dx has shape [2 4], want [3 4]"] = p.backward(short, x, x, 0)
			cases["dx shares memory with dy"] = p.backward(dst, shifted, x, 0)
			cases["Workers is -2"] = p.backward(dst, x, x, -2)
		}
		for message, err := range cases {
			require.ErrorContains(t, err, message, name)
		}
		require.ErrorIs(t, p.forward(dst, normal(1, tokens, channels+1), 0), gla.ErrShape, name)

		untouched := newPieces()[name]
		require.Equal(t, untouched.parameters, p.parameters, name)
		require.Equal(t, untouched.gradients, p.gradients, name)
	}
	require.Equal(t, filled(7, tokens+1, channels), memory)
}

func TestErrorsOfEachPiece(t *testing.T) {
	dst, square, vector := filled(7, tokens, channels), filled(7, channels, channels), filled(7, channels)
	x, wrong := normal(1, tokens, channels), normal(1, 5)
	linear := must(nn.NewLinear(square, vector))
	narrow := must(nn.NewLinear(tensor.Convert[tensor.BFloat16](square), nil))
	quantised := must(nn.NewLinearAs(nn.Int8, square, nil))
	rounding := must(nn.NewLinearAs(nn.BFloat16, square, nil))
	conv := must(nn.NewConv(square, nil, false))
	gated := must(nn.NewRMSNorm(vector, channels, 1, 0, nn.SiLUAfter))
	plain := must(nn.NewRMSNorm(vector, channels, 1, 0, nn.NoGate))
	rotary := must(nn.NewRotary(channels, 2, 10))
	gate := must(decay.NewSoftplus(vector, vector))
	history, route := conv.NewHistory(1), pool.Route{From: []int{0}, To: []int{0}}

	for _, c := range []struct {
		err     error
		message string
	}{
		{linear.Forward(dst, dst, 0), "dst shares memory with x"},
		{linear.Backward(dst, square, nil, x, nil, 0), "x is nil"},
		{linear.Backward(dst, wrong, nil, x, x, 0), "dWeight has shape [5], want [4 4]"},
		{linear.Backward(dst, nil, wrong, x, x, 0), "dBias has shape [5], want [4]"},
		{linear.Backward(square.Slice(0, 0, tokens), square, nil, x, x, 0), "dx shares memory with dWeight"},
		{linear.SetWeights(x, vector, 0), "weight has shape [3 4], want [4 4]"},
		{linear.SetWeights(square, nil, 0), "bias is nil"},
		{narrow.SetWeights(square, nil, 0), "would round the weight"},
		{quantised.Backward(dst, nil, nil, x, nil, 0), "precision is int8"},
		{rounding.SetWeights(square, nil, 0), "precision is bfloat16"},

		{conv.Serve(dst, x, []int{0, 2}, history, route, 0), gla.ErrOffsets.Error()},
		{conv.Serve(dst, x, []int{0, 2, 3}, history, route, 0), pool.ErrRoute.Error()},
		{conv.Serve(dst, x, nil, normal(1, 2, 2, 4), route, 0), "history has shape [2 2 4], want [2 3 4]"},
		{conv.Forward(dst, dst, nil, 0), "dst shares memory with x"},
		{conv.Backward(dst, nil, nil, dst, x, nil, 0), "dx shares memory with dy"},
		{conv.Backward(dst, square, nil, x, x, []int{0, 4}, 0), gla.ErrOffsets.Error()},
		{conv.Backward(dst, wrong, nil, x, x, nil, 0), "dWeight has shape [5]"},
		{conv.SetWeights(square, vector), "bias has shape [4], want nil"},

		{gated.Forward(dst, x, nil, 0), "z is nil"},
		{gated.Backward(dst, nil, vector, x, x, nil, 0), "z is nil"},
		{gated.Backward(dst, dst, vector, x, x, x, 0), "dx shares memory with dz"},
		{plain.Forward(dst, x, x, 0), "the norm has no gate"},
		{plain.Backward(nil, dst, vector, x, x, nil, 0), "dz is not nil"},
		{plain.Backward(dst, nil, wrong, x, x, nil, 0), "dWeight has shape [5]"},
		{plain.SetWeight(wrong), "weight has shape [5]"},

		{rotary.Forward(dst, x, []int{0}, 0), "1 positions, want one for each of the 3 tokens"},
		{nn.SiLUGate(dst, x, square, 0), "z has shape [4 4], want [3 4]"},
		{nn.SiLUGateBackward(dst, nil, x, x, nil, 0), "z is nil"},

		{gate.Backward(dst, wrong, vector, x, x, 0), "dA has shape [5], want [4]"},
		{gate.Backward(dst, vector, vector, x, x, 0), "dA shares memory with dBias"},
		{gate.SetWeights(normal(1, 2), vector), "A has shape [2], want [4]"},
		{gate.SetWeights(vector, filled(nan, channels)), "want finite numbers"},
	} {
		require.ErrorContains(t, c.err, c.message)
	}
	require.Equal(t, filled(7, tokens, channels), dst)
	require.Equal(t, filled(7, channels, channels), square)
	require.Equal(t, filled(7, channels), vector)
}

func TestBadWeights(t *testing.T) {
	six := normal(1, 6)
	for message, err := range map[string]error{
		"weight is nil":                       second(nn.NewLinear[float32](nil, nil)),
		"weight has shape [0 3]":              second(nn.NewLinear(normal(1, 0, 3), nil)),
		"bias has shape [3], want [2]":        second(nn.NewLinear(normal(1, 2, 3), normal(1, 3))),
		"weight has shape [2 3 1]":            second(nn.NewConv(normal(1, 2, 3, 1), nil, false)),
		"6 channels do not make 4 equal":      second(nn.NewRMSNorm(six, 6, 4, 0, nn.NoGate)),
		"weight has shape [2], want [6]":      second(nn.NewRMSNorm(normal(1, 2), 6, 2, 0, nn.NoGate)),
		"epsilon is -1":                       second(nn.NewRMSNorm(six, 6, 2, -1, nn.NoGate)),
		"gate is 9":                           second(nn.NewRMSNorm(six, 6, 2, 0, 9)),
		"3 channels are rotated":              second(nn.NewRotary(4, 3, 10)),
		"6 channels are rotated":              second(nn.NewRotary(4, 6, 10)),
		"base is 0":                           second(nn.NewRotary(4, 4, 0)),
		"a bias of [H] or [H·K]":              second(decay.NewSoftplus(normal(1, 2), normal(1, 3))),
		"gate 0 has A = NaN and bias 0, want": second(decay.NewSoftplus(filled(nan, 1), filled(0, 1))),
	} {
		require.ErrorContains(t, err, message)
	}
}

// requireNotMade makes some calls on a nil pointer to a piece, and on its zero value.
func requireNotMade[Piece any](t *testing.T, calls func(*Piece) []error) {
	t.Helper()
	for _, err := range append(calls(nil), calls(new(Piece))...) {
		require.ErrorContains(t, err, "is nil or zero, want one from New")
	}
}

func TestPiecesThatNoConstructorMade(t *testing.T) {
	x := filled(0, 1, 1)
	requireNotMade(t, func(l *nn.Linear) []error {
		require.Zero(t, l.In()+l.Out())
		return []error{l.Forward(x, x, 0), l.Backward(x, x, x, x, x, 0), l.SetWeights(x, x, 0)}
	})
	requireNotMade(t, func(c *nn.Conv) []error {
		return []error{
			c.Serve(x, x, nil, c.NewHistory(1), pool.Route{}, 0),
			c.Forward(x, x, nil, 0),
			c.Backward(x, x, x, x, x, nil, 0),
			c.SetWeights(x, x),
		}
	})
	requireNotMade(t, func(n *nn.RMSNorm) []error {
		return []error{n.Forward(x, x, x, 0), n.Backward(x, x, x, x, x, x, 0), n.SetWeight(x)}
	})
	requireNotMade(t, func(r *nn.Rotary) []error {
		return []error{r.Forward(x, x, nil, 0), r.Backward(x, x, nil, 0)}
	})
	decayCalls := func(d weightedDecay) []error {
		return []error{d.Apply(x, x, 0), d.Backward(x, x, x, x, x, 0), d.SetWeights(x, x)}
	}
	requireNotMade(t, func(d *decay.Softplus) []error { return decayCalls(d) })
	requireNotMade(t, func(d *decay.Bounded) []error { return decayCalls(d) })
}
