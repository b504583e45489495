package dplr

import (
	"github.com/linattn/linattn/gla"
	"github.com/linattn/linattn/internal/call"
	"github.com/linattn/linattn/internal/scan"
	"github.com/linattn/linattn/pool"
	"github.com/linattn/linattn/tensor"
)

// Inputs are the arguments of the operator. Q, K, V, A and B are required.
type Inputs[E gla.Element] struct {
	Q, K, V *tensor.Tensor[E] // [B,T,Hq,K] queries, [B,T,Hk,K] keys and [B,T,H,V] values
	A, B    *tensor.Tensor[E] // [B,T,Hk,K] what reads the state, and where that is written back

	G     *tensor.Tensor[float32] // [B,T,H] or [B,T,H,K] log decay, or nil
	State *tensor.Tensor[float32] // [N,H,K,V] initial state, or nil for zeros

	// Offsets, if not nil, packs sequences along T, as in [gla.Inputs].
	Offsets []int

	// Scale multiplies the output. 0 means 1/√K.
	Scale float64
}

// Gradients are the gradients of a loss at the inputs. Each has the shape of its input.
type Gradients[E gla.Element] struct {
	Q, K, V, A, B *tensor.Tensor[E]
	G, State      *tensor.Tensor[float32]
}

// Outputs are the results of the operator, or the gradients of a loss at them.
type Outputs[E gla.Element] = gla.Outputs[E]

// Options tune how a call runs. The zero value is the fastest.
type Options = gla.Options

// Forward returns the output and the final state.
func Forward[E gla.Element](in Inputs[E], opt Options) (Outputs[E], error) {
	out, err := scan.Forward(&operator, in.args(), scan.Options(opt))
	return Outputs[E](out), err
}

// ForwardInto is like [Forward], but overwrites dst and skips the work for its
// nil fields. dst.State may be in.State itself; with T = 1 that is a decoding step.
func ForwardInto[E gla.Element](dst Outputs[E], in Inputs[E], opt Options) error {
	return scan.ForwardInto(&operator, call.Results[E, float32](dst), in.args(), scan.Options(opt))
}

// Serve is [ForwardInto] on a pool of states, as [gla.Serve] is.
func Serve[E gla.Element](o *tensor.Tensor[E], in Inputs[E], route pool.Route, opt Options) error {
	return scan.Serve(&operator, o, in.args(), route, scan.Options(opt))
}

// Backward returns the gradient of a loss at each input that is not nil. grad
// holds the loss's gradients at the outputs, where nil means zeros. It needs
// nothing from an earlier [Forward].
func Backward[E gla.Element](in Inputs[E], grad Outputs[E], opt Options) (Gradients[E], error) {
	d, err := scan.Backward(&operator, in.args(), call.Results[E, float32](grad), scan.Options(opt))
	return Gradients[E]{d.Q, d.K, d.V, d.A, d.B, d.G, d.State}, err
}

// BackwardInto is like [Backward], but overwrites dst and skips the work for its
// nil fields. A field must be nil if its input is. dst.State may be in.State itself.
func BackwardInto[E gla.Element](dst Gradients[E], in Inputs[E], grad Outputs[E], opt Options) error {
	d := call.Args[E, float32]{Q: dst.Q, K: dst.K, V: dst.V, A: dst.A, B: dst.B, G: dst.G, State: dst.State}
	return scan.BackwardInto(&operator, d, in.args(), call.Results[E, float32](grad), scan.Options(opt))
}

func (in *Inputs[E]) args() call.Args[E, float32] {
	return call.Args[E, float32]{
		Rule: call.DPLR, Q: in.Q, K: in.K, V: in.V, A: in.A, B: in.B, G: in.G, State: in.State,
		Offsets: in.Offsets, Scale: in.Scale,
	}
}
