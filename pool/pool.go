// Package pool describes how sequences move through a pool of states.
//
// A serving engine keeps each request's state in one slot of a pool. For packages gla,
// delta, dplr, oja and gsa, a pool is a tensor of states whose first axis counts the
// slots, such as [slots,H,K,V]. Their Serve functions take that tensor and a [Route],
// and update it in place. nn.Conv and packages layer and model take the same routes
// through pools of their own. Packages softmax and deltaformer have no state, and so
// no pool.
//
// Every read sees the pool as it was before the call, so forks, swaps and updates
// in place can share a call. Slots that a route does not write are untouched, and
// those that it does not name are never read. docs/serving.md is the manual.
package pool

import (
	"errors"
	"fmt"
)

// None stands for no slot in [Route.From] and [Route.To].
const None = -1

// A Route says where each sequence's state comes from in a pool of states, and
// where it goes. No slot may be written twice.
type Route struct {
	From      []int // a slot for each sequence, or None for zeros; repeats fork a state
	To        []int // a slot for each sequence, or None to drop its final state
	Snapshots []Snapshot
}

// A Snapshot keeps a sequence's state after its first Tokens tokens, from 0 to
// its length, in the slot To.
type Snapshot struct{ Sequence, Tokens, To int }

// ErrRoute is wrapped by the error for a route of the wrong length, a slot that is
// out of range or written twice, or a snapshot outside its sequence.
var ErrRoute = errors.New("bad route")

// A SequenceError is an error in the values of one sequence, such as an illegal
// gate or β, or a token outside a model's vocabulary. The same call without that
// sequence may succeed.
type SequenceError struct {
	Sequence int // the first that is at fault, counted as in a Route
	Err      error
}

// Error returns the cause and the sequence.
func (e *SequenceError) Error() string { return fmt.Sprintf("%v (sequence %d)", e.Err, e.Sequence) }

// Unwrap returns the cause.
func (e *SequenceError) Unwrap() error { return e.Err }
