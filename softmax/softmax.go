package softmax

import (
	"github.com/linattn/linattn/gla"
	"github.com/linattn/linattn/internal/attention"
	"github.com/linattn/linattn/internal/rule"
	"github.com/linattn/linattn/tensor"
)

// Inputs are the arguments of the operator. Q, K and V are required.
type Inputs[E gla.Element] struct {
	_ struct{}

	Q *tensor.Tensor[E] // [B,T,Hq,K] queries, which belong to the last T tokens
	K *tensor.Tensor[E] // [B,Tk,Hk,K] keys, where Tk is at least T
	V *tensor.Tensor[E] // [B,Tk,H,V] values

	// Offsets, if not nil, packs sequences along T, as in [gla.Inputs].
	Offsets []int

	// KeyOffsets packs the same sequences along Tk, and must give each at least as many keys
	// as it has queries. If it is nil, it is Offsets.
	KeyOffsets []int

	// Scale multiplies the scores. 0 means 1/√K.
	Scale float64
}

// Outputs are the results of the operator, or the gradients of a loss at them.
type Outputs[E gla.Element] struct {
	_ struct{}

	O *tensor.Tensor[E] // [B,T,max(Hq,H),V]
}

// Gradients are the gradients of a loss at the inputs. Each has the shape of its input.
type Gradients[E gla.Element] struct {
	_ struct{}

	Q, K, V *tensor.Tensor[E]
}

// Options tune how a call runs. The zero value is the fastest. Any legal ChunkSize gives the
// same bits, since there is no state to update.
type Options = gla.Options

// Forward returns the output.
func Forward[E gla.Element](in Inputs[E], opt Options) (Outputs[E], error) {
	out, err := rule.Forward(in.args(), options(opt))
	return Outputs[E]{O: out.O}, err
}

// ForwardInto is like [Forward], but overwrites dst.O, and only checks the arguments if that is nil.
func ForwardInto[E gla.Element](dst Outputs[E], in Inputs[E], opt Options) error {
	return rule.ForwardInto(rule.Results[E, float32]{O: dst.O}, in.args(), options(opt))
}

// Backward returns the gradient of a loss at each input. grad holds the loss's gradient at the
// output, where nil means zeros. It needs nothing from an earlier [Forward].
func Backward[E gla.Element](in Inputs[E], grad Outputs[E], opt Options) (Gradients[E], error) {
	d, err := rule.Backward(in.args(), rule.Results[E, float32]{O: grad.O}, options(opt))
	return Gradients[E]{Q: d.Q, K: d.K, V: d.V}, err
}

// BackwardInto is like [Backward], but overwrites dst and skips the work for its nil fields.
func BackwardInto[E gla.Element](dst Gradients[E], in Inputs[E], grad Outputs[E], opt Options) error {
	d := rule.Args[E, float32]{Q: dst.Q, K: dst.K, V: dst.V}
	return rule.BackwardInto(d, in.args(), rule.Results[E, float32]{O: grad.O}, options(opt))
}

var declaration = rule.Register(&rule.Rule{
	Name: "softmax",
	Operands: rule.Operands{
		rule.Q: rule.Queries,
		rule.K: {Name: "K", DumpName: "k", Axes: perKey(rule.KeyHeads, rule.KeyWidth), Required: true},
		rule.V: {Name: "V", DumpName: "v", Axes: perKey(rule.ValueHeads, rule.ValueWidth), Required: true},
		rule.O: rule.Outputs,
	},
	Engine: attention.Softmax{},
})

func perKey(heads, width *rule.Axis) []*rule.Axis {
	return []*rule.Axis{rule.Batch, rule.KeyTokens, heads, width}
}

func (in *Inputs[E]) args() rule.Args[E, float32] {
	return rule.Args[E, float32]{
		Rule:       declaration,
		Q:          in.Q,
		K:          in.K,
		V:          in.V,
		Offsets:    in.Offsets,
		KeyOffsets: in.KeyOffsets,
		Scale:      in.Scale,
	}
}

func options(opt Options) rule.Options {
	return rule.Options{ChunkSize: opt.ChunkSize, Workers: opt.Workers}
}
