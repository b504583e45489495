// Package oracle computes every rule in float64, one token at a time. It shares the
// kernels' checks and none of their arithmetic. Package ref is its public face.
package oracle

import (
	"runtime"
	"sync/atomic"

	"github.com/linattn/linattn/internal/rule"
	"github.com/linattn/linattn/internal/work"
	"github.com/linattn/linattn/tensor"
)

// Args and Results are those of a call, in float64.
type (
	Args    = rule.Args[float64, float64]
	Results = rule.Results[float64, float64]
)

// An Oracle computes one rule, for one head of one sequence at a time.
type Oracle interface {
	// forward stores the head's part of the outputs.
	forward(h *head, out Results)
	// backward returns the head's part of the gradients at the inputs.
	backward(h *head, grad Results) *gradients
}

var oracles = map[*rule.Rule]Oracle{}

// Register gives a rule its oracle. Package rules calls it for each.
func Register(r *rule.Rule, o Oracle) { oracles[r] = o }

// Widen copies each of the inputs to float64, exactly.
func Widen[E, F tensor.Float](in rule.Args[E, F]) Args {
	return rule.Map(in, tensor.Convert[float64, E], tensor.Convert[float64, F])
}

// A Meter runs the oracle and lets another goroutine watch its progress, one call
// at a time. The zero value is ready.
type Meter struct{ done, total atomic.Int64 }

// Fraction returns how much of the latest call is done, from 0 to 1.
func (m *Meter) Fraction() float64 {
	done, total := m.done.Load(), max(m.total.Load(), 1)
	return min(float64(done)/float64(total), 1)
}

// Forward returns the output and the final state.
func (m *Meter) Forward(in Args) (Results, error) {
	p, err := m.check(in, Results{})
	if err != nil {
		return Results{}, err
	}
	out := rule.NewResults[float64, float64](&p.Problem)
	p.eachHead(func(_ int, h *head) { oracles[in.Rule].forward(h, out) })
	return out, nil
}

// Backward returns the gradient of a loss at each input that is not nil.
func (m *Meter) Backward(in Args, grad Results) (Args, error) {
	p, err := m.check(in, grad)
	if err != nil {
		return Args{}, err
	}
	dst := rule.NewGradients(in)
	var progress work.Progress
	progress.Reset(p.N * p.H)
	p.eachHead(func(task int, h *head) {
		own := oracles[in.Rule].backward(h, grad)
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
	rule.Problem
	in    Args
	meter *Meter
}

func (m *Meter) check(in Args, grad Results) (*problem, error) {
	p := &problem{in: in, meter: m}
	rule.BindInputs(&p.Problem, &in)
	rule.BindGradients(&p.Problem, new(Args), grad)
	if err := p.Check(); err != nil {
		return nil, err
	}
	if err := p.CheckValues(); err != nil {
		return nil, err
	}
	p.in.Q = normed(in.Q, in.NormEpsilon)
	p.in.K = normed(in.K, in.NormEpsilon)
	return p, nil
}

// eachHead runs do for every head of every sequence, on all cores.
func (p *problem) eachHead(do func(task int, h *head)) {
	p.meter.done.Store(0)
	p.meter.total.Store(int64(p.B) * int64(p.T) * int64(p.H))
	job := work.Func(func(_, task int) {
		sequence, index := task/p.H, task%p.H
		do(task, p.newHead(sequence, index))
	})
	new(work.Runner).Run(job, p.N*p.H, runtime.GOMAXPROCS(0))
}
