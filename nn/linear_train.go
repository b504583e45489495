package nn

import (
	"cmp"
	"fmt"

	"github.com/linattn/linattn/internal/neural"
	"github.com/linattn/linattn/internal/operand"
	"github.com/linattn/linattn/tensor"
)

// Backward takes dy, the gradient of Forward's result, and x, its input. It sets dx = dy·W, and adds
// dyᵀ·x to dWeight and the sum of dy's rows to dBias. Each of the three may be nil, and then costs
// nothing. Only dWeight needs x. It is an error unless the precision is [Float32].
func (l *Linear) Backward(dx, dWeight, dBias, dy, x *tensor.Tensor[float32], workers int) error {
	if err := l.checkTrainable(); err != nil {
		return operand.InPackage("nn", err)
	}
	var args operand.List
	dIn, dW, dB := args.Output("dx", dx), args.Output("dWeight", dWeight), args.Output("dBias", dBias)
	dOut, in := args.Input("dy", dy), args.Input("x", x)
	tokens := dOut.Dim(0)
	err := dOut.Require("[T out]", operand.Any, l.Out())
	if in.Present() || dW.Present() {
		err = cmp.Or(err, in.Require("[T in]", tokens, l.In()))
	}
	err = cmp.Or(
		err,
		dIn.Allow("[T in]", tokens, l.In()),
		dW.Allow("[out in]", l.Out(), l.In()),
		dB.Allow("[out]", l.Out()),
		operand.CheckWorkers(workers),
		args.Apart(),
	)
	if err != nil {
		return operand.InPackage("nn", err)
	}

	var wholeWeight []neural.WeightRows
	if dW.Present() {
		wholeWeight = []neural.WeightRows{{Rows: dW.Last(0)}}
	}
	l.piece.Backward(dIn.Last(0), wholeWeight, dB.Row(), dOut.Last(0), in.Last(0), workers)
	return nil
}

// SetWeights replaces the weight and the bias with others of the same shapes, in the memory that
// the old ones had. It is an error unless the Linear keeps its weight in float32.
func (l *Linear) SetWeights(weight, bias *tensor.Tensor[float32], workers int) error {
	if err := l.checkTrainable(); err != nil {
		return operand.InPackage("nn", err)
	}
	if !l.piece.KeepsFloat32() {
		return fmt.Errorf("nn: %w: the Linear would round the weight, want one that was made in float32",
			operand.ErrOption)
	}
	var w operand.Operand
	operand.Bind(&w, "weight", weight)
	err := cmp.Or(
		w.Require("[out in]", l.Out(), l.In()),
		checkNewBias(bias, l.piece.Bias()),
		operand.CheckWorkers(workers),
	)
	if err != nil {
		return operand.InPackage("nn", err)
	}
	l.piece.SetRows(0, w.Last(0), workers)
	l.piece.SetBias(elements(bias))
	return nil
}

// checkTrainable refuses BFloat16 even on a CPU where it is Float32, so that a program that works
// on one machine works on all.
func (l *Linear) checkTrainable() error {
	switch {
	case !l.made():
		return operand.NotMade("Linear")
	case l.precision != Float32:
		return fmt.Errorf("%w: the Linear's precision is %v, want float32 for training",
			operand.ErrOption, l.precision)
	}
	return nil
}

// checkNewBias checks that a bias is like the one that it replaces, which may be nil.
func checkNewBias(bias *tensor.Tensor[float32], old []float32) error {
	var b operand.Operand
	operand.Bind(&b, "bias", bias)
	switch {
	case old != nil:
		return b.Require("an element for each output", len(old))
	case b.Present():
		return b.Mismatch("nil, as when the piece was made")
	}
	return nil
}
