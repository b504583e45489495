// Package scan is the engine that every rule runs on.
//
// It runs one recurrence, in tiles of up to 16 tokens:
//
//	Sₜ = diag(aₜ)·Sₜ₋₁ + Σ keyₜ·valueₜᵀ
//
// A rule is an [Operator]: passes that say, for one [Tile], what is written to the
// state and what is read from it. The engine does the rest: checks, workers, gates,
// chunks, groups of heads, pools of states and the gates' gradient.
//
// The gradient at the state obeys the same recurrence backwards in time, with the
// forward pass's queries as its keys. So the backward pass is two more sweeps of it,
// and keeps no state for each tile. docs/numerics.md has the derivation.
package scan

import (
	"cmp"
	"fmt"
	"sync"

	"github.com/linattn/linattn/internal/call"
	"github.com/linattn/linattn/pool"
	"github.com/linattn/linattn/tensor"
)

// An Operator is the passes of one rule.
type Operator struct {
	Forward Pass

	// The backward pass runs these in order.
	Values  Pass // forwards, for a rule whose values must be solved for
	Keys    Pass // backwards, on the gradient at the state
	Queries Pass // forwards

	// Lead puts a token of zeros before each sequence, and moves the rows of A and
	// DA up by one, so that each token can read for the next.
	Lead bool

	// LongestChunk, if not 0, caps the chunk size. A rule that erases does so with writes
	// that cancel earlier ones, and a chunk has to add them all up for every read.
	LongestChunk int

	// Memory bounds the backward pass's scratch, as a share of the size of Q, K and V.
	Memory float64

	jobs sync.Pool
}

// A Pass is one sweep through time.
type Pass struct {
	New  func() Tiler // is called once for each worker
	Uses []Stream     // what to prefetch, apart from the gates
	For  []Stream     // the gradients that need this sweep of the backward pass
}

// A Tiler does a pass's work on one tile of one head, and owns its scratch.
type Tiler interface{ Tile(*Tile) }

// Options is gla.Options.
type Options struct{ ChunkSize, Workers int }

const maxChunk = 1024

func (opt Options) check() error {
	if opt.ChunkSize < 0 || opt.ChunkSize > maxChunk {
		return fmt.Errorf("%w: ChunkSize is %d, want 1 to %d, or 0 for the fastest", call.ErrOption, opt.ChunkSize, maxChunk)
	}
	return call.CheckWorkers(opt.Workers)
}

// Forward allocates the outputs and calls [ForwardInto].
func Forward[E tensor.Float](op *Operator, in call.Args[E, float32], opt Options) (out call.Results[E, float32], err error) {
	var p call.Problem
	call.BindInputs(&p, &in)
	if err := cmp.Or(p.Check(), opt.check()); err != nil {
		return out, named(in.Rule, err)
	}
	dst := call.NewResults[E, float32](&p)
	if err := ForwardInto(op, dst, in, opt); err != nil {
		return out, err
	}
	return dst, nil
}

// ForwardInto computes the outputs that are not nil.
func ForwardInto[E tensor.Float](op *Operator, dst call.Results[E, float32], in call.Args[E, float32], opt Options) error {
	j := op.newJob(opt)
	defer j.release()
	call.BindInputs(&j.Problem, &in)
	call.BindOutputs(&j.Problem, dst)
	if err := check(j, &in); err != nil {
		return named(in.Rule, err)
	}
	j.forward()
	return nil
}

// Serve is the forward pass on a pool of states.
func Serve[E tensor.Float](op *Operator, o *tensor.Tensor[E], in call.Args[E, float32], route pool.Route, opt Options) error {
	j := op.newJob(opt)
	defer j.release()
	call.BindInputs(&j.Problem, &in)
	call.Bind(&j.Values[call.O], "o", o)
	j.Values[call.FinalState], j.Pooled = j.Values[call.State], true
	err := check(j, &in)
	if err == nil {
		err = j.route.Make(route, j.Values[call.State].Dim(0), j.N, func(n int) int { return j.Sequence(n).Len })
	}
	if err != nil {
		return named(in.Rule, err)
	}
	j.saveStates()
	j.forward()
	return nil
}

// Backward allocates a gradient for each input that is not nil, and calls [BackwardInto].
func Backward[E tensor.Float](op *Operator, in call.Args[E, float32], grad call.Results[E, float32], opt Options) (call.Args[E, float32], error) {
	dst := call.NewGradients(in)
	if err := BackwardInto(op, dst, in, grad, opt); err != nil {
		return call.Args[E, float32]{}, err
	}
	return dst, nil
}

// BackwardInto computes the gradients that are not nil.
func BackwardInto[E tensor.Float](op *Operator, dst, in call.Args[E, float32], grad call.Results[E, float32], opt Options) error {
	j := op.newJob(opt)
	defer j.release()
	call.BindInputs(&j.Problem, &in)
	call.BindGradients(&j.Problem, &dst, grad)
	if err := check(j, &in); err != nil {
		return named(in.Rule, err)
	}
	j.backward()
	for h := 0; dst.Gamma != nil && h < j.H; h++ {
		dst.Gamma.Set(j.gammaGradient(h), h)
	}
	return nil
}

// check screens the values at the speed of memory, and looks for the position only
// if one is illegal.
func check[E tensor.Float](j *job, in *call.Args[E, float32]) error {
	if err := cmp.Or(j.Check(), j.options.check()); err != nil {
		return err
	}
	j.measureStreams()
	if err := j.CheckOverlap(); err != nil || j.valuesAreLegal() {
		return err
	}
	return call.CheckValues(&j.Problem, in)
}

func named(rule call.Rule, err error) error { return fmt.Errorf("%v: %w", rule, err) }
