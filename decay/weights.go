package decay

import (
	"cmp"
	"fmt"
	"math"

	"github.com/linattn/linattn/internal/operand"
	"github.com/linattn/linattn/internal/simd"
	"github.com/linattn/linattn/internal/work/rowwise"
	"github.com/linattn/linattn/tensor"
)

// A weighted is what [Softplus] and [Bounded] have in common: the checks around a function of x
// that has an A and a bias.
type weighted struct {
	piece        weightedPiece
	heads, gates int // the lengths of A and of the bias
}

type weightedPiece interface {
	rowwise.Kernel
	Backward(g rowwise.Gradient[simd.View], dA, dBias simd.View, workers int)
	SetWeights(a, bias []float32)
}

// gradient holds the tensors of a backward pass.
type gradient = rowwise.Gradient[*tensor.Tensor[float32]]

func (w *weighted) apply(dst, x *tensor.Tensor[float32], workers int) error {
	return operand.InPackage("decay", rowwise.Apply(w.piece, dst, x, w.gates, workers))
}

func (w *weighted) backward(g gradient, dA, dBias *tensor.Tensor[float32], workers int) error {
	var args operand.List
	views, err := rowwise.BindGradient(&args, g, w.gates)
	a, bias := args.Output("dA", dA), args.Output("dBias", dBias)
	err = cmp.Or(
		err,
		a.Allow("the shape of A", w.heads),
		bias.Allow("the shape of the bias", w.gates),
		operand.CheckWorkers(workers),
		args.Apart(),
	)
	if err != nil {
		return operand.InPackage("decay", err)
	}
	w.piece.Backward(views, a.Row(), bias.Row(), workers)
	return nil
}

func (w *weighted) setWeights(a, bias *tensor.Tensor[float32]) error {
	var args operand.List
	err := cmp.Or(
		args.Input("A", a).Require("[H]", w.heads),
		args.Input("bias", bias).Require("[H] or [H·K]", w.gates),
		checkWeights("SetWeights", a, bias),
	)
	if err != nil {
		return operand.InPackage("decay", err)
	}
	w.piece.SetWeights(a.Contiguous().Data(), bias.Contiguous().Data())
	return nil
}

// checkWeights checks the A and the bias that a function was given.
func checkWeights(function string, a, bias *tensor.Tensor[float32]) error {
	vectors := a != nil && bias != nil && a.Rank() == 1 && bias.Rank() == 1
	if !vectors || a.Dim(0) == 0 || bias.Dim(0)%a.Dim(0) != 0 {
		return fmt.Errorf("%w: %s wants A of shape [H], and a bias of [H] or [H·K]", operand.ErrShape, function)
	}
	gatesPerHead := bias.Dim(0) / a.Dim(0)
	for gate := range bias.Dim(0) {
		logRate, b := a.At(gate/gatesPerHead), bias.At(gate)
		finite := math.Abs(float64(logRate))+math.Abs(float64(b)) < math.Inf(1)
		if !finite {
			return fmt.Errorf("%w: gate %d has A = %v and bias %v, want finite numbers", ErrGate, gate, logRate, b)
		}
	}
	return nil
}
