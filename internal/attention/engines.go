package attention

import (
	"sync"

	"github.com/linattn/linattn/internal/rule"
)

// Softmax is the [rule.Engine] of causal softmax attention.
type Softmax struct{}

// DeltaFormer is the [rule.Engine] of DeltaFormer.
type DeltaFormer struct{}

var (
	forwardJobs = sync.Pool{New: func() any { return new(forwardJob) }}
	headJobs    = sync.Pool{New: func() any { return new(headJob) }}
)

func callOf(p *rule.Problem) call { return call{shape: shapeOf(p), source: (*tensors)(p)} }

// Forward computes the output.
func (Softmax) Forward(p *rule.Problem, opt rule.Options) {
	if !p.Values[rule.O].Present() {
		return
	}
	j := forwardJobs.Get().(*forwardJob)
	j.run(callOf(p), opt.Kernels, opt.Workers)
	forwardJobs.Put(j)
}

// Backward computes the gradients.
func (Softmax) Backward(p *rule.Problem, opt rule.Options) { eachHead(p, opt, (*head).softmaxBackward) }

// Forward computes the output.
func (DeltaFormer) Forward(p *rule.Problem, opt rule.Options) {
	if p.Values[rule.O].Present() {
		eachHead(p, opt, (*head).deltaFormerForward)
	}
}

// Backward computes the gradients.
func (DeltaFormer) Backward(p *rule.Problem, opt rule.Options) {
	eachHead(p, opt, (*head).deltaFormerBackward)
}
