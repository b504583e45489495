package rule

import (
	"cmp"
	"fmt"
	"sync"

	"github.com/linattn/linattn/internal/operand"
	"github.com/linattn/linattn/internal/operand/route"
	"github.com/linattn/linattn/internal/simd"
	"github.com/linattn/linattn/internal/work"
	"github.com/linattn/linattn/pool"
	"github.com/linattn/linattn/tensor"
)

// Options are gla.Options, and the choice of kernels that the tests and benchmarks make.
type Options struct {
	ChunkSize, Workers int
	Kernels            simd.Set // or zero for the fastest

	// Scheduler, if not nil, runs the tasks of a recurrent rule, so that a benchmark can time each.
	Scheduler work.Scheduler
}

// MaxChunk is the largest ChunkSize.
const MaxChunk = 1024

// Check returns an error if an option is out of range.
func (opt Options) Check() error {
	if opt.ChunkSize < 0 || opt.ChunkSize > MaxChunk {
		return fmt.Errorf("%w: ChunkSize is %d, want 1 to %d, or 0 for the fastest",
			operand.ErrOption, opt.ChunkSize, MaxChunk)
	}
	return operand.CheckWorkers(opt.Workers)
}

// A Call checks a problem and hands it to its rule's engine. Bind the problem's operands, and
// then call one method. A Call keeps its memory, so reusing one allocates nothing.
type Call struct {
	Problem
	screening screening
	plan      route.Plan
}

// Forward computes the outputs that are bound.
func (c *Call) Forward(opt Options) error {
	opt, err := c.check(opt)
	if err == nil {
		c.Rule.Engine.Forward(&c.Problem, opt)
	}
	return err
}

// Backward computes the gradients that are bound.
func (c *Call) Backward(opt Options) error {
	opt, err := c.check(opt)
	if err == nil {
		c.Rule.Engine.Backward(&c.Problem, opt)
	}
	return err
}

// Serve computes O if it is bound, and updates the pool that is bound as State. A rule that has
// no state fails the checks.
func (c *Call) Serve(r pool.Route, opt Options) error {
	c.Values[FinalState] = c.Values[State]
	c.Pooled = true
	opt, err := c.check(opt)
	if err != nil {
		return err
	}
	length := func(n int) int { return c.Sequence(n).Len }
	if err := c.plan.Make(r, c.Values[State].Dim(0), c.N, length); err != nil {
		return operand.InPackage(c.Rule.Name, err)
	}
	c.Rule.Engine.(Server).Serve(&c.Problem, &c.plan, opt)
	return nil
}

// check runs every check, and returns the options with their kernels chosen.
func (c *Call) check(opt Options) (Options, error) {
	opt.Kernels = cmp.Or(opt.Kernels, simd.Fastest())
	err := cmp.Or(c.Problem.Check(), opt.Check())
	if err == nil {
		err = c.checkOverlap()
	}
	if err == nil {
		err = c.screening.check(&c.Problem, opt)
	}
	return opt, operand.InPackage(c.Rule.Name, err)
}

var calls = sync.Pool{New: func() any { return new(Call) }}

// start returns a Call with the inputs bound. It must be released.
func start[E tensor.Float](in *Args[E, float32]) *Call {
	c := calls.Get().(*Call)
	BindInputs(&c.Problem, in)
	return c
}

// release drops every reference to the caller's memory, and keeps c for reuse.
func (c *Call) release() {
	c.Problem = Problem{}
	calls.Put(c)
}

// Forward returns the output and the final state of the rule that in names.
func Forward[E tensor.Float](in Args[E, float32], opt Options) (Results[E, float32], error) {
	c := start(&in)
	defer c.release()
	// The shapes must be known to be sound before anything is allocated.
	if err := cmp.Or(c.Problem.Check(), opt.Check()); err != nil {
		return Results[E, float32]{}, operand.InPackage(in.Rule.Name, err)
	}
	dst := NewResults[E, float32](&c.Problem)
	BindOutputs(&c.Problem, dst)
	if err := c.Forward(opt); err != nil {
		return Results[E, float32]{}, err
	}
	return dst, nil
}

// ForwardInto overwrites the outputs that are not nil.
func ForwardInto[E tensor.Float](dst Results[E, float32], in Args[E, float32], opt Options) error {
	c := start(&in)
	defer c.release()
	BindOutputs(&c.Problem, dst)
	return c.Forward(opt)
}

// Serve runs the forward pass on the pool in.State.
func Serve[E tensor.Float](o *tensor.Tensor[E], in Args[E, float32], r pool.Route, opt Options) error {
	c := start(&in)
	defer c.release()
	operand.Bind(&c.Values[O], "o", o)
	return c.Serve(r, opt)
}

// Backward returns the gradient at each input that is not nil.
func Backward[E tensor.Float](in Args[E, float32], grad Results[E, float32], opt Options) (Args[E, float32], error) {
	dst := NewGradients(in)
	if err := BackwardInto(dst, in, grad, opt); err != nil {
		return Args[E, float32]{}, err
	}
	return dst, nil
}

// BackwardInto overwrites the gradients that are not nil.
func BackwardInto[E tensor.Float](dst, in Args[E, float32], grad Results[E, float32], opt Options) error {
	c := start(&in)
	defer c.release()
	BindGradients(&c.Problem, &dst, grad)
	return c.Backward(opt)
}
