package nn

import (
	"cmp"
	"sync"

	"github.com/linattn/linattn/internal/neural"
	"github.com/linattn/linattn/internal/operand"
	"github.com/linattn/linattn/internal/operand/route"
	"github.com/linattn/linattn/internal/simd"
	"github.com/linattn/linattn/pool"
	"github.com/linattn/linattn/tensor"
)

// A Conv is a causal depthwise convolution. With W taps, each channel computes
//
//	yₜ = bias + Σ weight[i]·xₜ₋₍W₋₁₎₊ᵢ
//
// and then, if asked, its SiLU. Its state is its history: the W-1 inputs before the
// first token, oldest first.
type Conv struct{ piece *neural.Conv }

// NewConv returns the convolution with a weight of shape [C,W], or [C,1,W] as checkpoints
// store it. The bias is [C], or nil.
func NewConv(weight, bias *tensor.Tensor[float32], silu bool) (*Conv, error) {
	var w operand.Operand
	operand.Bind(&w, "weight", weight)
	asTaps(&w)
	channels, taps := w.Dim(0), w.Dim(1)
	err := cmp.Or(
		w.Require(tapsAxes+", each at least 1", max(channels, 1), max(taps, 1)),
		checkBias(bias, channels),
	)
	if err != nil {
		return nil, operand.InPackage("nn", err)
	}
	activation := neural.Identity
	if silu {
		activation = neural.SiLU
	}
	piece := neural.NewConv(simd.Fastest(), channels, taps, activation)
	piece.SetRows(0, w.Last(0))
	piece.SetBias(elements(bias))
	return &Conv{piece}, nil
}

const tapsAxes = "[C W] or [C 1 W]"

// asTaps makes a convolution's weight, or its gradient, [C,W] if it is [C,1,W].
func asTaps(o *operand.Operand) {
	if o.Rank() == 3 && o.Dim(1) == 1 {
		o.DropAxis(1)
	}
}

func (c *Conv) made() bool { return c != nil && c.piece != nil }

// NewHistory returns a pool of histories, [slots,W-1,C], all zeros.
func (c *Conv) NewHistory(slots int) *tensor.Tensor[float32] {
	if !c.made() {
		return tensor.New[float32](slots, 0, 0)
	}
	return tensor.New[float32](slots, c.piece.Taps()-1, c.piece.Channels())
}

// Serve sets dst from x, both of shape [T,C], and dst may be x. offsets packs sequences
// along T, as in gla.Inputs, or is nil for one. The pool of histories is read and
// updated as the route says, just as gla.Serve treats a pool of states. A route of None
// needs only a pool with no slots.
func (c *Conv) Serve(
	dst, x *tensor.Tensor[float32], offsets []int, history *tensor.Tensor[float32], r pool.Route, workers int,
) error {
	if !c.made() {
		return operand.InPackage("nn", operand.NotMade("Conv"))
	}
	var args operand.List
	out, histories, in := args.InPlace("dst", dst), args.Output("history", history), args.Input("x", x)
	err := cmp.Or(
		c.check(in, out, offsets, workers),
		histories.Require("[slots W-1 C]", operand.Any, c.piece.Taps()-1, c.piece.Channels()),
		args.Apart(),
	)
	if err != nil {
		return operand.InPackage("nn", err)
	}

	if offsets == nil {
		offsets = []int{0, in.Dim(0)}
	}
	length := func(sequence int) int { return offsets[sequence+1] - offsets[sequence] }
	plan := plans.Get().(*route.Plan)
	defer plans.Put(plan)
	if err := plan.Make(r, histories.Dim(0), len(offsets)-1, length); err != nil {
		return operand.InPackage("nn", err)
	}
	c.piece.Serve(out.Last(0), in.Last(0), history, plan, workers)
	return nil
}

var plans = sync.Pool{New: func() any { return new(route.Plan) }}

// check checks what every call takes: x, a result or its gradient, the offsets and the workers.
func (c *Conv) check(x, y *operand.Operand, offsets []int, workers int) error {
	tokens, channels := x.Dim(0), c.piece.Channels()
	err := cmp.Or(x.Require("[T C]", operand.Any, channels), y.Require("[T C]", tokens, channels))
	if offsets != nil {
		err = cmp.Or(err, operand.CheckOffsets(offsets, tokens))
	}
	return cmp.Or(err, operand.CheckWorkers(workers))
}
