package nn_test

import (
	"github.com/linattn/linattn/decay"
	"github.com/linattn/linattn/nn"
	"github.com/linattn/linattn/pool"
)

// Every piece here takes so many tokens of so many channels.
const tokens, channels = 3, 4

type forward = func(dst, x *floats, workers int) error

// A piece hides what sets one kind of piece apart, so that one test can run on all of them.
type piece struct {
	forward  forward
	backward func(dx, dy, x *floats, workers int) error // or nil

	// The parameters are the piece's other inputs: its weights, and z. backward writes their gradients.
	parameters, gradients []*floats

	// load hands the parameters to the piece again. It is nil if the piece keeps no copy.
	load func() error
}

// newPieces returns one of everything.
func newPieces() map[string]piece {
	return map[string]piece{
		"Linear":          linearPiece(),
		"Linear.BFloat16": narrowLinearPiece(nn.BFloat16),
		"Linear.Int8":     narrowLinearPiece(nn.Int8),
		"Conv":            convPiece(),
		"Conv.Serve":      servingConvPiece(),
		"RMSNorm":         normPiece(),
		"Rotary":          rotaryPiece(),
		"Sigmoid":         {forward: nn.Sigmoid, backward: nn.SigmoidBackward},
		"SiLU":            {forward: nn.SiLU, backward: nn.SiLUBackward},
		"Softplus":        {forward: nn.Softplus, backward: nn.SoftplusBackward},
		"ReLUSquared":     {forward: nn.ReLUSquared, backward: nn.ReLUSquaredBackward},
		"SiLUGate":        gatePiece(nn.SiLUGate, nn.SiLUGateBackward),
		"SigmoidGate":     gatePiece(nn.SigmoidGate, nn.SigmoidGateBackward),
		"decay.Softplus":  decayPiece(must(decay.NewSoftplus(filled(0, 2), filled(0, channels)))),
		"decay.Bounded":   decayPiece(must(decay.NewBounded(filled(0, 2), filled(0, channels), -5))),
	}
}

// parameter returns random values of some shape, and zeros for their gradient.
func parameter(seed uint64, shape ...int) (value, gradient *floats) {
	return normal(seed, shape...), filled(0, shape...)
}

func linearPiece() piece {
	weight, dWeight := parameter(1, channels, channels)
	bias, dBias := parameter(2, channels)
	l := must(nn.NewLinear(weight, bias))
	return piece{
		forward: l.Forward,
		backward: func(dx, dy, x *floats, workers int) error {
			return l.Backward(dx, dWeight, dBias, dy, x, workers)
		},
		parameters: []*floats{weight, bias},
		gradients:  []*floats{dWeight, dBias},
		load:       func() error { return l.SetWeights(weight, bias, 0) },
	}
}

func narrowLinearPiece(p nn.Precision) piece {
	return piece{forward: must(nn.NewLinearAs(p, normal(1, channels, channels), nil)).Forward}
}

func convPiece() piece {
	weight, dWeight := parameter(1, channels, 1, 3)
	bias, dBias := parameter(2, channels)
	c, offsets := must(nn.NewConv(weight, bias, true)), []int{0, 1, tokens}
	return piece{
		forward: func(dst, x *floats, workers int) error { return c.Forward(dst, x, offsets, workers) },
		backward: func(dx, dy, x *floats, workers int) error {
			return c.Backward(dx, dWeight, dBias, dy, x, offsets, workers)
		},
		parameters: []*floats{weight, bias},
		gradients:  []*floats{dWeight, dBias},
		load:       func() error { return c.SetWeights(weight, bias) },
	}
}

func servingConvPiece() piece {
	c := must(nn.NewConv(normal(1, channels, 3), nil, true))
	history, route := normal(1, 2, 2, channels), pool.Route{From: []int{0}, To: []int{1}}
	return piece{
		forward: func(dst, x *floats, workers int) error {
			return c.Serve(dst, x, nil, history, route, workers)
		},
		parameters: []*floats{history},
	}
}

func normPiece() piece {
	const groups = 2
	weight, dWeight := parameter(1, channels/groups)
	z, dz := parameter(2, tokens, channels)
	n := must(nn.NewRMSNorm(weight, channels, groups, 0.1, nn.SiLUAfter))
	return piece{
		forward: func(dst, x *floats, workers int) error { return n.Forward(dst, x, z, workers) },
		backward: func(dx, dy, x *floats, workers int) error {
			return n.Backward(dx, dz, dWeight, dy, x, z, workers)
		},
		parameters: []*floats{weight, z},
		gradients:  []*floats{dWeight, dz},
		load:       func() error { return n.SetWeight(weight) },
	}
}

func rotaryPiece() piece {
	r, positions := must(nn.NewRotary(channels, channels, 100)), []int{7, 0, 1}
	return piece{
		forward:  func(dst, x *floats, workers int) error { return r.Forward(dst, x, positions, workers) },
		backward: func(dx, dy, _ *floats, workers int) error { return r.Backward(dx, dy, positions, workers) },
	}
}

func gatePiece(
	gate func(dst, x, z *floats, workers int) error,
	backward func(dx, dz, dy, x, z *floats, workers int) error,
) piece {
	z, dz := parameter(1, tokens, channels)
	return piece{
		forward:    func(dst, x *floats, workers int) error { return gate(dst, x, z, workers) },
		backward:   func(dx, dy, x *floats, workers int) error { return backward(dx, dz, dy, x, z, workers) },
		parameters: []*floats{z},
		gradients:  []*floats{dz},
	}
}

type weightedDecay interface {
	Apply(dst, x *floats, workers int) error
	Backward(dx, dA, dBias, dy, x *floats, workers int) error
	SetWeights(a, bias *floats) error
}

func decayPiece(d weightedDecay) piece {
	a, dA := filled(0, 2), filled(0, 2)
	bias, dBias := filled(0, channels), filled(0, channels)
	return piece{
		forward: d.Apply,
		backward: func(dx, dy, x *floats, workers int) error {
			return d.Backward(dx, dA, dBias, dy, x, workers)
		},
		parameters: []*floats{a, bias},
		gradients:  []*floats{dA, dBias},
		load:       func() error { return d.SetWeights(a, bias) },
	}
}
