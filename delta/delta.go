package delta

import (
	"github.com/linattn/linattn/gla"
	"github.com/linattn/linattn/internal/operand"
	"github.com/linattn/linattn/internal/rule"
	"github.com/linattn/linattn/pool"
	"github.com/linattn/linattn/tensor"
)

// Inputs are the arguments of the operator. Q, K and V are required.
type Inputs[E gla.Element] struct {
	Q, K, V *tensor.Tensor[E] // [B,T,Hq,K] queries, [B,T,Hk,K] keys and [B,T,H,V] values

	Beta  *tensor.Tensor[float32] // [B,T,H] strength of each write, in [0, 2], or nil for ones
	G     *tensor.Tensor[float32] // [B,T,H] or [B,T,H,K] log decay, or nil
	State *tensor.Tensor[float32] // [N,H,K,V] initial state, or nil for zeros

	// Offsets, if not nil, packs sequences along T, as in [gla.Inputs].
	Offsets []int

	// Scale multiplies the output. 0 means 1/√K.
	Scale float64

	// NormEpsilon, if positive, first divides each query and key x by √(Σx² + NormEpsilon).
	// Without it the caller must keep β‖k‖² within 2, or the state grows without bound.
	NormEpsilon float64
}

// Gradients are the gradients of a loss at the inputs. Each has the shape of its input.
type Gradients[E gla.Element] struct {
	Q, K, V        *tensor.Tensor[E] // at the inputs as given, so through the norm
	Beta, G, State *tensor.Tensor[float32]
}

// Outputs are the results of the operator, or the gradients of a loss at them.
type Outputs[E gla.Element] = gla.Outputs[E]

// Options tune how a call runs. The zero value is the fastest.
type Options = gla.Options

// ErrBeta is wrapped by the error for a β that is NaN or outside [0, 2], which comes
// in a [pool.SequenceError]. Packages oja and deltaformer use it too. Every other error wraps
// one of package gla's, or [pool.ErrRoute].
var ErrBeta = operand.ErrBeta

// Forward returns the output and the final state.
func Forward[E gla.Element](in Inputs[E], opt Options) (Outputs[E], error) {
	out, err := rule.Forward(in.args(), options(opt))
	return Outputs[E](out), err
}

// ForwardInto is like [Forward], but overwrites dst and skips the work for its
// nil fields. dst.State may be in.State itself; with T = 1 that is a decoding step.
func ForwardInto[E gla.Element](dst Outputs[E], in Inputs[E], opt Options) error {
	return rule.ForwardInto(rule.Results[E, float32](dst), in.args(), options(opt))
}

// Serve is [ForwardInto] on a pool of states, as [gla.Serve] is.
func Serve[E gla.Element](o *tensor.Tensor[E], in Inputs[E], route pool.Route, opt Options) error {
	return rule.Serve(o, in.args(), route, options(opt))
}

// Backward returns the gradient of a loss at each input that is not nil. grad
// holds the loss's gradients at the outputs, where nil means zeros. It needs
// nothing from an earlier [Forward].
func Backward[E gla.Element](in Inputs[E], grad Outputs[E], opt Options) (Gradients[E], error) {
	d, err := rule.Backward(in.args(), rule.Results[E, float32](grad), options(opt))
	return Gradients[E]{Q: d.Q, K: d.K, V: d.V, Beta: d.Beta, G: d.G, State: d.State}, err
}

// BackwardInto is like [Backward], but overwrites dst and skips the work for its
// nil fields. A field must be nil if its input is. dst.State may be in.State itself.
func BackwardInto[E gla.Element](dst Gradients[E], in Inputs[E], grad Outputs[E], opt Options) error {
	d := rule.Args[E, float32]{
		Q:     dst.Q,
		K:     dst.K,
		V:     dst.V,
		Beta:  dst.Beta,
		G:     dst.G,
		State: dst.State,
	}
	return rule.BackwardInto(d, in.args(), rule.Results[E, float32](grad), options(opt))
}

func (in *Inputs[E]) args() rule.Args[E, float32] {
	return rule.Args[E, float32]{
		Rule:        declaration,
		Q:           in.Q,
		K:           in.K,
		V:           in.V,
		Beta:        in.Beta,
		G:           in.G,
		State:       in.State,
		Offsets:     in.Offsets,
		Scale:       in.Scale,
		NormEpsilon: in.NormEpsilon,
	}
}

func options(opt Options) rule.Options {
	return rule.Options{ChunkSize: opt.ChunkSize, Workers: opt.Workers}
}
