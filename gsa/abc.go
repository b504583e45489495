package gsa

import (
	"github.com/linattn/linattn/gla"
	"github.com/linattn/linattn/internal/rule"
	"github.com/linattn/linattn/pool"
	"github.com/linattn/linattn/tensor"
)

// ABCInputs are the arguments of ABC. Q, K, V and S are required.
type ABCInputs[E gla.Element] struct {
	_ struct{}

	Q, K, V *tensor.Tensor[E] // [B,T,Hq,K] queries, [B,T,Hk,K] keys and [B,T,H,V] values
	S       *tensor.Tensor[E] // [B,T,H,M] each token's logit for each slot

	State *tensor.Tensor[float32] // [N,H,M,K+V+2] initial state, or nil for empty slots

	// Offsets, if not nil, packs sequences along T, as in [gla.Inputs].
	Offsets []int

	// Scale multiplies the scores. 0 means 1/√K.
	Scale float64
}

// ABCGradients are the gradients of a loss at the inputs. Each has the shape of its input.
type ABCGradients[E gla.Element] struct {
	_ struct{}

	Q, K, V, S *tensor.Tensor[E]
	State      *tensor.Tensor[float32]
}

// ABCForward returns the output and the final state.
func ABCForward[E gla.Element](in ABCInputs[E], opt Options) (Outputs[E], error) {
	out, err := rule.Forward(in.args(), options(opt))
	return Outputs[E](out), err
}

// ABCForwardInto is like [ABCForward], but overwrites dst and skips the work for its
// nil fields. dst.State may be in.State itself; with T = 1 that is a decoding step.
func ABCForwardInto[E gla.Element](dst Outputs[E], in ABCInputs[E], opt Options) error {
	return rule.ForwardInto(rule.Results[E, float32](dst), in.args(), options(opt))
}

// ABCServe is [ABCForwardInto] on a pool of states, as [gla.Serve] is.
func ABCServe[E gla.Element](o *tensor.Tensor[E], in ABCInputs[E], route pool.Route, opt Options) error {
	return rule.Serve(o, in.args(), route, options(opt))
}

// ABCBackward returns the gradient of a loss at each input that is not nil. grad
// holds the loss's gradients at the outputs, where nil means zeros. It needs
// nothing from an earlier [ABCForward].
func ABCBackward[E gla.Element](in ABCInputs[E], grad Outputs[E], opt Options) (ABCGradients[E], error) {
	d, err := rule.Backward(in.args(), rule.Results[E, float32](grad), options(opt))
	return ABCGradients[E]{Q: d.Q, K: d.K, V: d.V, S: d.Own[0], State: d.State}, err
}

// ABCBackwardInto is like [ABCBackward], but overwrites dst and skips the work for its
// nil fields. A field must be nil if its input is. dst.State may be in.State itself.
func ABCBackwardInto[E gla.Element](dst ABCGradients[E], in ABCInputs[E], grad Outputs[E], opt Options) error {
	d := rule.Args[E, float32]{
		Q:     dst.Q,
		K:     dst.K,
		V:     dst.V,
		Own:   [rule.Owned]*tensor.Tensor[E]{dst.S},
		State: dst.State,
	}
	return rule.BackwardInto(d, in.args(), rule.Results[E, float32](grad), options(opt))
}

func (in *ABCInputs[E]) args() rule.Args[E, float32] {
	return rule.Args[E, float32]{
		Rule:    abcDeclaration,
		Q:       in.Q,
		K:       in.K,
		V:       in.V,
		Own:     [rule.Owned]*tensor.Tensor[E]{in.S},
		State:   in.State,
		Offsets: in.Offsets,
		Scale:   in.Scale,
	}
}
