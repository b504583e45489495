// Package oracle computes every rule in float64, one token at a time. It shares the
// kernels' checks and none of their arithmetic. Package ref is its public face.
package oracle

import (
	"runtime"
	"sync/atomic"

	"github.com/linattn/linattn/internal/call"
	"github.com/linattn/linattn/internal/work"
	"github.com/linattn/linattn/tensor"
)

// Args and Results are those of a call, in float64.
type (
	Args    = call.Args[float64, float64]
	Results = call.Results[float64, float64]
)

// Widen copies each of the inputs to float64, exactly.
func Widen[E, F tensor.Float](in call.Args[E, F]) Args {
	return call.Map(in, tensor.Convert[float64, E], tensor.Convert[float64, F])
}

// A Meter runs the oracle and lets another goroutine watch its progress, one call
// at a time. The zero value is ready.
type Meter struct{ done, total atomic.Int64 }

// Fraction returns how much of the latest call is done, from 0 to 1.
func (m *Meter) Fraction() float64 {
	return min(float64(m.done.Load())/float64(max(m.total.Load(), 1)), 1)
}

// Forward returns the output and the final state.
func (m *Meter) Forward(in Args) (Results, error) {
	p, err := m.check(in, Results{})
	if err != nil {
		return Results{}, err
	}
	out := call.NewResults[float64, float64](&p.Problem)
	p.eachHead(func(_ int, h *head) { h.forward(out) })
	return out, nil
}

// Backward returns the gradient of a loss at each input that is not nil.
func (m *Meter) Backward(in Args, grad Results) (Args, error) {
	p, err := m.check(in, grad)
	if err != nil {
		return Args{}, err
	}
	dst := call.NewGradients(in)
	var progress work.Progress
	progress.Reset(p.N * p.H)
	p.eachHead(func(task int, h *head) {
		own := h.backward(grad)
		// Heads share some gradients, so they take turns to add to them.
		if task > 0 {
			progress.Await(task-1, 1)
		}
		h.addTo(dst, own)
		progress.Finish(task)
	})
	throughNorm(dst.Q, in.Q, in.NormEpsilon)
	throughNorm(dst.K, in.K, in.NormEpsilon)
	return dst, nil
}

// A problem is a checked call, whose queries and keys have been through the norm.
type problem struct {
	call.Problem
	in    Args
	meter *Meter
}

func (m *Meter) check(in Args, grad Results) (*problem, error) {
	p := &problem{in: in, meter: m}
	call.BindInputs(&p.Problem, &in)
	call.BindGradients(&p.Problem, new(Args), grad)
	if err := p.Check(); err != nil {
		return nil, err
	}
	if err := call.CheckValues(&p.Problem, &in); err != nil {
		return nil, err
	}
	p.in.Q, p.in.K = normed(in.Q, in.NormEpsilon), normed(in.K, in.NormEpsilon)
	return p, nil
}

// eachHead runs do for every state of every sequence, on all cores.
func (p *problem) eachHead(do func(task int, h *head)) {
	p.meter.done.Store(0)
	p.meter.total.Store(int64(p.B) * int64(p.T) * int64(p.H))
	new(work.Runner).Run(work.Func(func(_, task int) { do(task, p.newHead(task/p.H, task%p.H)) }), p.N*p.H, runtime.GOMAXPROCS(0))
}
