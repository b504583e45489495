// Package layer runs the token mixer of a real model, straight from its checkpoint.
//
// [Load] reads one layer from a folder that transformers saved, [Layer.NewStates] makes a
// pool for its requests, and [Layer.Serve] runs them. It knows these values of model_type:
//
//	mamba2        Mamba-2
//	minimax       MiniMax's Lightning attention
//	qwen3_next    Qwen3-Next's Gated DeltaNet
//	qwen3_5       Qwen3.5's, also as qwen3_5_text, qwen3_5_moe and qwen3_5_moe_text
//	kimi_linear   Kimi Linear's KDA
//
// A token mixer is the block that transformers calls mixer, linear_attn or self_attn:
// its projections, convolution, operator and gated norm. The norm before it, the residual
// and the feed-forward block are the caller's; package nn has the pieces for those.
//
// Projections keep their weights in the checkpoint's own type, and all arithmetic is
// float32. Results are within 2e-5 of transformers' in float32, with one exception. Where
// Mamba-2 has several groups, transformers' plain code normalises over all channels, and
// the authors' own code over each group. This package follows the authors.
package layer

import (
	"cmp"
	"fmt"

	"github.com/linattn/linattn/gla"
	"github.com/linattn/linattn/internal/operand"
	"github.com/linattn/linattn/nn"
	"github.com/linattn/linattn/pool"
	"github.com/linattn/linattn/tensor"
)

// A Layer is one token mixer. Any number of goroutines may use it at once, each with
// states of its own.
type Layer struct {
	mixer
	shape
}

// A mixer is one family's layer.
type mixer interface {
	// mix returns the output projection, and its input for the tokens x.
	mix(p *pass, x *matrix) (*nn.Linear, *matrix)
}

type matrix = tensor.Tensor[float32]

// shape is the sizes that a layer's callers and states must agree with.
type shape struct {
	hidden                 int
	heads, keys, values    int // of the operator's state
	convChannels, convTaps int // or 0 if there is no convolution
}

// Hidden returns the width of a token.
func (l *Layer) Hidden() int { return l.hidden }

// States is a pool with a slot for each request: the operator's states and the convolution's.
type States struct {
	shape
	operator, history *tensor.Tensor[float32]
}

// NewStates returns a pool of zeros. It panics if slots is negative.
func (l *Layer) NewStates(slots int) *States {
	return &States{
		l.shape,
		tensor.New[float32](slots, l.heads, l.keys, l.values),
		tensor.New[float32](slots, max(l.convTaps-1, 0), l.convChannels),
	}
}

// Serve sets y from x, and updates the states as the route says. x and y are [T,hidden],
// and may share memory. offsets packs the sequences along T, as in [gla.Inputs], or is
// nil for one. Scratch grows with T, so give a very long prompt in pieces.
//
// After an error nothing has been written. A NaN in x makes an illegal gate, and so
// comes back as a [pool.SequenceError], except in MiniMax, whose gates are constant.
func (l *Layer) Serve(y, x *tensor.Tensor[float32], offsets []int, states *States, route pool.Route, opt gla.Options) error {
	var out, in operand.Operand
	operand.Bind(&out, "y", y)
	operand.Bind(&in, "x", x)
	err := cmp.Or(in.Require("[T hidden]", operand.Any, l.hidden), out.Require("[T hidden]", in.Dim(0), l.hidden))
	if err == nil && (states == nil || states.shape != l.shape) {
		err = fmt.Errorf("%w: the states are not from NewStates of a layer like this one", gla.ErrShape)
	}
	if err == nil {
		p := newPass(in.Dim(0), offsets, states, route, opt)
		defer p.release()
		if projection, mixed := l.mix(p, x); p.err == nil {
			p.err = projection.Forward(y, mixed, opt.Workers)
		}
		err = p.err
	}
	return named(err)
}

// Forward returns the output for one sequence x, of shape [T,hidden], from a state of zeros.
func (l *Layer) Forward(x *tensor.Tensor[float32], opt gla.Options) (*tensor.Tensor[float32], error) {
	y, none := x, []int{pool.None}
	if x != nil {
		y = tensor.New[float32](x.Shape()...)
	}
	if err := l.Serve(y, x, nil, l.NewStates(0), pool.Route{From: none, To: none}, opt); err != nil {
		return nil, err
	}
	return y, nil
}

func named(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("layer: %w", err)
}
