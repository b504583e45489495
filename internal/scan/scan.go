// Package scan is the engine that every recurrent rule runs on.
//
// It runs one recurrence, in which a state decays and is then written to:
//
//	Sₜ = diag(aₜ)·Sₜ₋₁ + Σ keyₜ·valueₜᵀ
//
// A rule declares an [Operator]. Its sweeps say, for one [Tile] of up to 16 tokens, what is
// written to the state and what is read from it. The engine does the rest: workers, gates,
// chunks, groups of heads, pools of states and the gates' gradient.
//
// The gradient at the state obeys the same recurrence backwards in time, with the forward
// pass's queries as its keys. So the backward pass is two or three more sweeps through time,
// and keeps no state for each tile.
//
// docs/architecture.md defines the words tile, chunk, sweep, stretch, piece and reader, and
// docs/numerics.md derives the algorithm.
package scan

import (
	"sync"

	"github.com/linattn/linattn/internal/operand/route"
	"github.com/linattn/linattn/internal/rule"
)

// An Operator is how one rule uses the recurrence. It is that rule's [rule.Engine].
type Operator struct {
	// Outputs is the forward pass.
	Outputs Sweep

	// NewStepper returns the forward pass for a sequence of one token. Each worker calls it once.
	NewStepper func() Stepper

	// The backward pass runs those of these that its gradients need, in this order. A rule with no
	// Queries sweep counts its readers' terms of the gates' gradient in its Values sweep.
	//
	// Workers can share the heads of a rule that has one, by stretches of time. Such a rule has
	// no Parts and no scratch for each reader, and its Keys sweep makes its writes without scratch.
	Values  Sweep // goes forwards, to find values that the rule computes and is not given
	Keys    Sweep // goes backwards, with the gradient at the state in the state's place
	Queries Sweep // goes forwards

	// Scratch describes the streams that one sweep of the backward pass stores for a later one.
	// Element n describes the stream [Scratch]+n, and there can be three.
	Scratch []ScratchStream

	// Transposed says that the rule's state is the transpose of the recurrence's. That puts the
	// gates on its columns.
	Transposed bool

	// Parts, if not nil, gives the widths of the parts of the state's columns that the sweeps write
	// and read separately: see [Part].
	Parts []*rule.Axis

	// SplitsByColumns says that the forward pass never mixes the columns of the state, and that
	// the backward pass does so only where it [Window.Wants] a gradient. Workers can then share one
	// head by its columns, and a short sequence can work on the state in the caller's memory.
	// It cannot be combined with Parts.
	SplitsByColumns bool

	// LongestChunk, if not 0, caps the chunk size. A rule that erases does so with writes
	// that cancel earlier ones, and a chunk has to add them all up for every read.
	LongestChunk int

	// Memory is the budget for the backward pass's scratch, as a share of the size of Q, K and V.
	// Tasks get fewer heads to stay within it, but never less than one.
	Memory float64

	jobs sync.Pool
}

// A ScratchStream describes a stream that no operand is behind.
type ScratchStream struct {
	Width     *rule.Axis
	PerReader bool // whether each reader of a state has its own
}

// A Sweep declares what a rule does to each tile on one trip through time.
type Sweep struct {
	// New returns the code and the scratch of the sweep. Each worker calls it once.
	New func() Tiler

	// Writes is how often the sweep calls [Part.Write] on each part of a tile. WritesPerReader is
	// how often it does so besides for each reader.
	Writes, WritesPerReader int

	// Uses lists the streams to prefetch, apart from the gates.
	Uses []Stream

	// For lists the gradients that need this sweep of the backward pass.
	For []Stream
}

// A Tiler does a sweep's work on one tile of one head.
type Tiler interface{ Tile(*Tile) }

// Forward computes the outputs.
func (op *Operator) Forward(p *rule.Problem, opt rule.Options) {
	j := op.newJob(p, opt)
	defer j.release()
	j.forward()
}

// Serve is the forward pass on a pool of states.
func (op *Operator) Serve(p *rule.Problem, plan *route.Plan, opt rule.Options) {
	j := op.newJob(p, opt)
	defer j.release()
	j.route = plan
	j.saveStates()
	j.forward()
}

// Backward computes the gradients.
func (op *Operator) Backward(p *rule.Problem, opt rule.Options) {
	j := op.newJob(p, opt)
	defer j.release()
	j.backward()
}
