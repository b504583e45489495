package gla

import (
	"github.com/linattn/linattn/decay"
	"github.com/linattn/linattn/internal/operand"
	"github.com/linattn/linattn/internal/rule"
	"github.com/linattn/linattn/pool"
	"github.com/linattn/linattn/tensor"
)

// Element is the set of types that Q, K, V and O can be stored in. Gates, states
// and all arithmetic are float32 whatever it is.
type Element interface {
	tensor.Float16 | tensor.BFloat16 | float32
}

// Inputs are the arguments of the operator. Q, K and V are required.
type Inputs[E Element] struct {
	Q *tensor.Tensor[E] // [B,T,Hq,K] queries
	K *tensor.Tensor[E] // [B,T,Hk,K] keys
	V *tensor.Tensor[E] // [B,T,H,V] values

	Gamma *tensor.Tensor[float32] // [H] constant log decay, or nil
	G     *tensor.Tensor[float32] // [B,T,H] or [B,T,H,K] log decay, or nil; adds to Gamma
	State *tensor.Tensor[float32] // [N,H,K,V] initial state, or nil for zeros

	// Offsets, if not nil, packs N = len(Offsets)-1 sequences along T: sequence n
	// has the tokens from Offsets[n] up to Offsets[n+1], and may be empty. It runs
	// from 0 to T, and B must be 1. Without it N is B.
	Offsets []int

	// Scale multiplies the output. 0 means 1/√K.
	Scale float64
}

// Outputs are the results of the operator, or the gradients of a loss at them.
type Outputs[E Element] struct {
	O     *tensor.Tensor[E]       // [B,T,max(Hq,H),V]
	State *tensor.Tensor[float32] // [N,H,K,V] final state
}

// Gradients are the gradients of a loss at the inputs. Each has the shape of its input.
type Gradients[E Element] struct {
	Q, K, V         *tensor.Tensor[E]
	Gamma, G, State *tensor.Tensor[float32]
}

// Options tune how a call runs. The zero value is the fastest. The packages of the other
// operators take the same options, and so does package layer.
type Options struct {
	// ChunkSize is the number of tokens between updates of the state, from 1 to
	// 1024. 0 picks the fastest. It changes results only by rounding. Packages
	// delta, dplr and oja take more than 256 as 256, which keeps their promised accuracy.
	// Packages softmax and deltaformer have no state, so there it changes nothing.
	ChunkSize int

	// Workers is the most goroutines that a call runs on, up to GOMAXPROCS. 0 means
	// GOMAXPROCS, or fewer if the call is too small to gain from them. It never
	// changes a result.
	Workers int
}

// Every error from this package, from those of the other operators and from package ref
// wraps one of these, or [pool.ErrRoute], or delta.ErrBeta if the operator has a β.
// Packages nn, layer and model wrap them too, for the same kinds of mistake.
var (
	// ErrShape means a tensor that is missing, has the wrong shape or number of
	// heads, or exceeds a limit.
	ErrShape = operand.ErrShape
	// ErrOffsets means Offsets that do not divide the tokens into sequences.
	ErrOffsets = operand.ErrOffsets
	// ErrGate means a positive or NaN element of Gamma, G or oja's GV, or a logit of ABC
	// that is NaN or +Inf. It is [decay.ErrGate]. Unless it is about Gamma, it comes in a
	// [pool.SequenceError].
	ErrGate = decay.ErrGate
	// ErrOption means a setting that is out of range, such as Scale, ChunkSize or Workers.
	ErrOption = operand.ErrOption
	// ErrOverlap means a destination that shares memory with another argument.
	ErrOverlap = operand.ErrOverlap
)

// Forward returns the output and the final state.
func Forward[E Element](in Inputs[E], opt Options) (Outputs[E], error) {
	out, err := rule.Forward(in.args(), options(opt))
	return Outputs[E](out), err
}

// ForwardInto is like [Forward], but overwrites dst and skips the work for its
// nil fields. dst.State may be in.State itself; with T = 1 that is a decoding step.
func ForwardInto[E Element](dst Outputs[E], in Inputs[E], opt Options) error {
	return rule.ForwardInto(rule.Results[E, float32](dst), in.args(), options(opt))
}

// Serve is [ForwardInto] on a pool of states. in.State is the pool, [slots,H,K,V],
// and is updated in place as the route says. o may be nil, and then so may in.Q.
// Every read sees the pool as it was before the call. No slot may be written twice.
func Serve[E Element](o *tensor.Tensor[E], in Inputs[E], route pool.Route, opt Options) error {
	return rule.Serve(o, in.args(), route, options(opt))
}

// Backward returns the gradient of a loss at each input that is not nil. grad
// holds the loss's gradients at the outputs, where nil means zeros. It needs
// nothing from an earlier [Forward].
func Backward[E Element](in Inputs[E], grad Outputs[E], opt Options) (Gradients[E], error) {
	d, err := rule.Backward(in.args(), rule.Results[E, float32](grad), options(opt))
	return Gradients[E]{Q: d.Q, K: d.K, V: d.V, Gamma: d.Gamma, G: d.G, State: d.State}, err
}

// BackwardInto is like [Backward], but overwrites dst and skips the work for its
// nil fields. A field must be nil if its input is. dst.State may be in.State itself.
func BackwardInto[E Element](dst Gradients[E], in Inputs[E], grad Outputs[E], opt Options) error {
	d := rule.Args[E, float32]{
		Q:     dst.Q,
		K:     dst.K,
		V:     dst.V,
		Gamma: dst.Gamma,
		G:     dst.G,
		State: dst.State,
	}
	return rule.BackwardInto(d, in.args(), rule.Results[E, float32](grad), options(opt))
}

func (in *Inputs[E]) args() rule.Args[E, float32] {
	return rule.Args[E, float32]{
		Rule:    declaration,
		Q:       in.Q,
		K:       in.K,
		V:       in.V,
		Gamma:   in.Gamma,
		G:       in.G,
		State:   in.State,
		Offsets: in.Offsets,
		Scale:   in.Scale,
	}
}

func options(opt Options) rule.Options {
	return rule.Options{ChunkSize: opt.ChunkSize, Workers: opt.Workers}
}
