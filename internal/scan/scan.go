// Package scan is the engine that runs a recurrence over tiles of tokens.
package scan

import (
	"github.com/linattn/linattn/decay"
	"github.com/linattn/linattn/internal/call"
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

// Options tune how a call runs. The zero value is the fastest.
type Options struct {
	// ChunkSize is the number of tokens between updates of the state, from 1 to
	// 1024. 0 picks the fastest. It changes results only by rounding.
	ChunkSize int

	// Workers is the most goroutines that a call runs on, up to GOMAXPROCS. 0 means
	// GOMAXPROCS, or fewer if the call is too small to gain from them. It never
	// changes a result.
	Workers int
}

// Every error from this package and from package ref wraps one of these.
var (
	// ErrShape means a tensor that is missing, has the wrong shape or number of
	// heads, or passes a limit.
	ErrShape = call.ErrShape
	// ErrOffsets means Offsets that do not divide the tokens into sequences.
	ErrOffsets = call.ErrOffsets
	// ErrGate means a positive or NaN element of Gamma or G. It is [decay.ErrGate].
	ErrGate = decay.ErrGate
	// ErrOption means a Scale, ChunkSize or Workers that is out of range.
	ErrOption = call.ErrOption
	// ErrOverlap means a destination that shares memory with another argument.
	ErrOverlap = call.ErrOverlap
)

// Forward returns the output and the final state.
func Forward[E Element](in Inputs[E], opt Options) (Outputs[E], error) {
	j := newJob()
	defer j.release()
	if err := bindInputs(j, in, opt); err != nil {
		return Outputs[E]{}, err
	}
	out := Outputs[E]{tensor.New[E](j.B, j.T, j.Ho, j.V), tensor.New[float32](j.N, j.H, j.K, j.V)}
	if err := forwardInto(j, out, in); err != nil {
		return Outputs[E]{}, err
	}
	return out, nil
}

// ForwardInto is like [Forward], but overwrites dst and skips the work for its
// nil fields. dst.State may be in.State itself; with T = 1 that is a decoding step.
func ForwardInto[E Element](dst Outputs[E], in Inputs[E], opt Options) error {
	j := newJob()
	defer j.release()
	if err := bindInputs(j, in, opt); err != nil {
		return err
	}
	return forwardInto(j, dst, in)
}

// Backward returns the gradient of a loss at each input that is not nil. grad
// holds the loss's gradients at the outputs, where nil means zeros. It needs
// nothing from an earlier [Forward].
func Backward[E Element](in Inputs[E], grad Outputs[E], opt Options) (Gradients[E], error) {
	j := newJob()
	defer j.release()
	if err := bindInputs(j, in, opt); err != nil {
		return Gradients[E]{}, err
	}
	dst := Gradients[E]{like(in.Q), like(in.K), like(in.V), like(in.Gamma), like(in.G), like(in.State)}
	if err := backwardInto(j, dst, in, grad); err != nil {
		return Gradients[E]{}, err
	}
	return dst, nil
}

// BackwardInto is like [Backward], but overwrites dst and skips the work for its
// nil fields. A field must be nil if its input is. dst.State may be in.State itself.
func BackwardInto[E Element](dst Gradients[E], in Inputs[E], grad Outputs[E], opt Options) error {
	j := newJob()
	defer j.release()
	if err := bindInputs(j, in, opt); err != nil {
		return err
	}
	return backwardInto(j, dst, in, grad)
}

func like[E tensor.Float](t *tensor.Tensor[E]) *tensor.Tensor[E] {
	if t == nil {
		return nil
	}
	return tensor.New[E](t.Shape()...)
}
