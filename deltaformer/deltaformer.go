package deltaformer

import (
	"github.com/linattn/linattn/gla"
	"github.com/linattn/linattn/internal/attention"
	"github.com/linattn/linattn/internal/rule"
	"github.com/linattn/linattn/softmax"
	"github.com/linattn/linattn/tensor"
)

// Inputs are the arguments of the operator. Q, K and V are required.
type Inputs[E gla.Element] struct {
	_ struct{}

	Q, K, V *tensor.Tensor[E] // [B,T,Hq,K] queries, [B,T,Hk,K] keys and [B,T,H,V] values

	Beta *tensor.Tensor[float32] // [B,T,H] strength of each correction, in [0, 2], or nil for ones

	// Offsets, if not nil, packs sequences along T, as in [gla.Inputs].
	Offsets []int

	// Scale multiplies the scores. 0 means 1/√K.
	Scale float64
}

// Gradients are the gradients of a loss at the inputs. Each has the shape of its input.
type Gradients[E gla.Element] struct {
	_ struct{}

	Q, K, V *tensor.Tensor[E]
	Beta    *tensor.Tensor[float32]
}

// Outputs are the results of the operator, or the gradients of a loss at them.
type Outputs[E gla.Element] = softmax.Outputs[E]

// Options tune how a call runs. The zero value is the fastest.
type Options = softmax.Options

// Forward returns the output.
func Forward[E gla.Element](in Inputs[E], opt Options) (Outputs[E], error) {
	out, err := rule.Forward(in.args(), options(opt))
	return Outputs[E]{O: out.O}, err
}

// ForwardInto is like [Forward], but overwrites dst.O, and only checks the arguments if that is nil.
func ForwardInto[E gla.Element](dst Outputs[E], in Inputs[E], opt Options) error {
	return rule.ForwardInto(rule.Results[E, float32]{O: dst.O}, in.args(), options(opt))
}

// Backward returns the gradient of a loss at each input that is not nil. grad holds the loss's
// gradient at the output, where nil means zeros. It needs nothing from an earlier [Forward].
func Backward[E gla.Element](in Inputs[E], grad Outputs[E], opt Options) (Gradients[E], error) {
	d, err := rule.Backward(in.args(), rule.Results[E, float32]{O: grad.O}, options(opt))
	return Gradients[E]{Q: d.Q, K: d.K, V: d.V, Beta: d.Beta}, err
}

// BackwardInto is like [Backward], but overwrites dst and skips the work for its nil fields.
// dst.Beta must be nil if in.Beta is.
func BackwardInto[E gla.Element](dst Gradients[E], in Inputs[E], grad Outputs[E], opt Options) error {
	d := rule.Args[E, float32]{Q: dst.Q, K: dst.K, V: dst.V, Beta: dst.Beta}
	return rule.BackwardInto(d, in.args(), rule.Results[E, float32]{O: grad.O}, options(opt))
}

var declaration = rule.Register(&rule.Rule{
	Name: "deltaformer",
	Operands: rule.Operands{
		rule.Q:    rule.Queries,
		rule.K:    rule.Keys,
		rule.V:    rule.Values,
		rule.Beta: rule.Betas,
		rule.O:    rule.Outputs,
	},
	Engine: attention.DeltaFormer{},
})

func (in *Inputs[E]) args() rule.Args[E, float32] {
	return rule.Args[E, float32]{
		Rule:    declaration,
		Q:       in.Q,
		K:       in.K,
		V:       in.V,
		Beta:    in.Beta,
		Offsets: in.Offsets,
		Scale:   in.Scale,
	}
}

func options(opt Options) rule.Options {
	return rule.Options{ChunkSize: opt.ChunkSize, Workers: opt.Workers}
}
