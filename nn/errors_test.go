package nn_test

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/linattn/linattn/decay"
	"github.com/linattn/linattn/gla"
	"github.com/linattn/linattn/nn"
	"github.com/linattn/linattn/pool"
	"github.com/linattn/linattn/tensor"
)

// pieces has one of everything, for 4 channels.
type pieces struct {
	linear  *nn.Linear
	conv    *nn.Conv
	norm    *nn.RMSNorm
	gate    *decay.Softplus
	history *floats
	route   pool.Route
}

func newPieces(t *testing.T) (p pieces) {
	var errs [4]error
	p.linear, errs[0] = nn.NewLinear(tensor.Convert[tensor.BFloat16](normal(1, 4, 4)), normal(2, 4))
	p.conv, errs[1] = nn.NewConv(normal(1, 4, 3), nil, true)
	p.norm, errs[2] = nn.NewRMSNorm(normal(1, 4), 4, 1, 1e-5, nn.SiLUAfter)
	p.gate, errs[3] = decay.NewSoftplus(normal(1, 2), normal(2, 4))
	require.NoError(t, errors.Join(errs[:]...))
	p.history, p.route = normal(1, 2, 2, 4), pool.Route{From: []int{0}, To: []int{1}}
	return p
}

// calls returns each piece as a function of dst and x.
func (p pieces) calls() map[string]func(dst, x *floats, workers int) error {
	return map[string]func(dst, x *floats, workers int) error{
		"Linear": p.linear.Forward, "SiLU": nn.SiLU, "Softplus": p.gate.Apply,
		"RMSNorm": func(dst, x *floats, workers int) error { return p.norm.Forward(dst, x, x, workers) },
		"Conv":    func(dst, x *floats, workers int) error { return p.conv.Serve(dst, x, nil, p.history, p.route, workers) },
	}
}

func TestBadArgumentsWriteNothing(t *testing.T) {
	p, memory := newPieces(t), filled(7, 4, 4)
	dst, x := memory.Slice(0, 0, 3), normal(1, 3, 4)
	for name, forward := range p.calls() {
		for message, err := range map[string]error{
			"wrong shape: x is nil":              forward(dst, nil, 0),
			"wrong shape: dst is nil":            forward(nil, x, 0),
			"x has shape [1 3 4]":                forward(dst, normal(1, 1, 3, 4), 0),
			"dst has shape [3 4], want [2 4]":    forward(dst, x.Slice(0, 0, 2), 0),
			"dst shares memory with x":           forward(dst, memory.Slice(0, 1, 4), 0),
			"option out of range: Workers is -1": forward(dst, x, -1),
		} {
			require.ErrorContains(t, err, message, name)
		}
		require.ErrorIs(t, forward(dst, normal(1, 3, 5), 0), gla.ErrShape, name)
	}
	require.ErrorIs(t, p.linear.Forward(dst, dst, 0), gla.ErrOverlap)
	require.ErrorContains(t, p.norm.Forward(dst, x, nil, 0), "z is nil")
	require.ErrorIs(t, p.conv.Serve(dst, x, []int{0, 2}, p.history, p.route, 0), gla.ErrOffsets)
	require.ErrorIs(t, p.conv.Serve(dst, x, []int{0, 2, 3}, p.history, p.route, 0), pool.ErrRoute)
	require.ErrorContains(t, p.conv.Serve(dst, x, nil, normal(1, 2, 3, 4), p.route, 0), "history has shape [2 3 4], want [2 2 4]")
	require.Equal(t, filled(7, 4, 4), memory)
	require.Equal(t, newPieces(t).history, p.history)

	for _, forward := range p.calls() {
		require.NoError(t, forward(dst.Slice(0, 0, 0), x.Slice(0, 0, 0), 0))
	}
}

func second[T any](_ T, err error) error { return err }

func TestBadWeights(t *testing.T) {
	for message, err := range map[string]error{
		"weight is nil":                       second(nn.NewLinear[float32](nil, nil)),
		"weight has shape [0 3]":              second(nn.NewLinear(normal(1, 0, 3), nil)),
		"bias has shape [3], want [2]":        second(nn.NewLinear(normal(1, 2, 3), normal(1, 3))),
		"weight has shape [2 3 1]":            second(nn.NewConv(normal(1, 2, 3, 1), nil, false)),
		"6 channels do not make 4 equal":      second(nn.NewRMSNorm(normal(1, 6), 6, 4, 0, nn.NoGate)),
		"weight has shape [2], want [6]":      second(nn.NewRMSNorm(normal(1, 2), 6, 2, 0, nn.NoGate)),
		"epsilon is -1":                       second(nn.NewRMSNorm(normal(1, 6), 6, 2, -1, nn.NoGate)),
		"gate is 9":                           second(nn.NewRMSNorm(normal(1, 6), 6, 2, 0, 9)),
		"a bias of [H] or [H·K]":              second(decay.NewSoftplus(normal(1, 2), normal(1, 3))),
		"gate 0 has A = NaN and bias 0, want": second(decay.NewSoftplus(filled(nan, 1), filled(0, 1))),
	} {
		require.ErrorContains(t, err, message)
	}
}
