package ref

import (
	"runtime"
	"sync/atomic"

	"github.com/linattn/linattn/internal/work"
	"github.com/linattn/linattn/tensor"
)

// A Meter runs the oracle and lets another goroutine watch its progress, one call
// at a time. The zero value is ready.
type Meter struct{ done, total atomic.Int64 }

// Fraction returns how much of the latest call is done, from 0 to 1.
func (m *Meter) Fraction() float64 {
	return min(float64(m.done.Load())/float64(max(m.total.Load(), 1)), 1)
}

// Forward is the function [Forward].
func (m *Meter) Forward(in Inputs) (Outputs, error) {
	p, err := check(in, Outputs{}, m)
	if err != nil {
		return Outputs{}, err
	}
	out := Outputs{tensor.New[float64](p.B, p.T, p.Ho, p.V), tensor.New[float64](p.N, p.H, p.K, p.V)}
	p.eachHead(func(_ int, h head) { h.forward(out) })
	return out, nil
}

// Backward is the function [Backward].
func (m *Meter) Backward(in Inputs, grad Outputs) (Gradients, error) {
	p, err := check(in, grad, m)
	if err != nil {
		return Gradients{}, err
	}
	dst := Gradients{like(in.Q), like(in.K), like(in.V), like(in.Gamma), like(in.G), like(in.State)}
	var relay work.Relay
	relay.Reset(p.N * p.H)
	p.eachHead(func(task int, h head) {
		own := h.backward(grad)
		// Heads share some gradients, so they take turns to add to them.
		if task > 0 {
			relay.Follow(task, 1)
		}
		h.addTo(dst, own)
		relay.Pass(task, 1)
	})
	return dst, nil
}

func like(t *tensor.Tensor[float64]) *tensor.Tensor[float64] {
	if t == nil {
		return nil
	}
	return tensor.New[float64](t.Shape()...)
}

type taskFunc func(task int)

func (f taskFunc) Do(_, task int) { f(task) }

// eachHead runs do for every state of every sequence, on all cores.
func (p *problem) eachHead(do func(task int, h head)) {
	p.meter.done.Store(0)
	p.meter.total.Store(int64(p.B) * int64(p.T) * int64(p.H))
	var plan work.Plan
	plan.Divide(&p.Problem, work.Limits{Workers: runtime.GOMAXPROCS(0), Band: 1})
	new(work.Crew).Run(taskFunc(func(i int) { do(i, head{p, plan.Task(&p.Problem, i)}) }), plan.Tasks, plan.Workers)
}
