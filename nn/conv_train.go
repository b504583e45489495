package nn

import (
	"cmp"

	"github.com/linattn/linattn/internal/neural"
	"github.com/linattn/linattn/internal/operand"
	"github.com/linattn/linattn/tensor"
)

// Forward is [Conv.Serve] for training: each sequence starts from a history of zeros, and none is
// kept. The result has the same bits, but dst may not be x.
func (c *Conv) Forward(dst, x *tensor.Tensor[float32], offsets []int, workers int) error {
	if !c.made() {
		return operand.InPackage("nn", operand.NotMade("Conv"))
	}
	var args operand.List
	out, in := args.Output("dst", dst), args.Input("x", x)
	err := cmp.Or(c.check(in, out, offsets, workers), args.Apart())
	if err != nil {
		return operand.InPackage("nn", err)
	}
	c.piece.Forward(out.Last(0), in.Last(0), offsets, workers)
	return nil
}

// Backward takes dy, the gradient of [Conv.Forward]'s result, and that call's x and offsets. It
// sets dx, and adds to dWeight, which is [C,W] or [C,1,W], and to dBias. Each of the three may be nil.
func (c *Conv) Backward(dx, dWeight, dBias, dy, x *tensor.Tensor[float32], offsets []int, workers int) error {
	if !c.made() {
		return operand.InPackage("nn", operand.NotMade("Conv"))
	}
	var args operand.List
	dIn, dW, dB := args.Output("dx", dx), args.Output("dWeight", dWeight), args.Output("dBias", dBias)
	dOut, in := args.Input("dy", dy), args.Input("x", x)
	asTaps(dW)
	err := cmp.Or(
		c.check(in, dOut, offsets, workers),
		dIn.Allow("[T C]", in.Dim(0), in.Dim(1)),
		dW.Allow(tapsAxes, c.piece.Channels(), c.piece.Taps()),
		dB.Allow("[C]", c.piece.Channels()),
		args.Apart(),
	)
	if err != nil {
		return operand.InPackage("nn", err)
	}
	d := neural.ConvGradients{X: dIn.Last(0), Weight: dW.Last(0), Bias: dB.Row()}
	c.piece.Backward(d, dOut.Last(0), in.Last(0), offsets, workers)
	return nil
}

// SetWeights replaces the weight and the bias with others of the same shapes.
func (c *Conv) SetWeights(weight, bias *tensor.Tensor[float32]) error {
	if !c.made() {
		return operand.InPackage("nn", operand.NotMade("Conv"))
	}
	var w operand.Operand
	operand.Bind(&w, "weight", weight)
	asTaps(&w)
	err := cmp.Or(w.Require(tapsAxes, c.piece.Channels(), c.piece.Taps()), checkNewBias(bias, c.piece.Bias()))
	if err != nil {
		return operand.InPackage("nn", err)
	}
	c.piece.SetRows(0, w.Last(0))
	c.piece.SetBias(elements(bias))
	return nil
}
