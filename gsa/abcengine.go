package gsa

import (
	"math"
	"sync"

	"github.com/linattn/linattn/internal/operand"
	"github.com/linattn/linattn/internal/operand/route"
	"github.com/linattn/linattn/internal/rule"
	"github.com/linattn/linattn/internal/simd"
	"github.com/linattn/linattn/internal/work"
)

var abcColumns = &rule.Axis{
	Name:   "K+V+2",
	Length: func(p *rule.Problem) int { return p.K + p.V + normaliserColumns },
}

var legalLogits = &operand.Range{
	Least: math.Inf(-1),
	Most:  math.MaxFloat64,
	Err:   operand.ErrGate,
	Want:  "a finite logit or -Inf",
}

var abcDeclaration = rule.Register(&rule.Rule{
	Name: "abc",
	Operands: rule.Operands{
		rule.Q:          rule.Queries,
		rule.K:          rule.Keys,
		rule.V:          rule.Values,
		rule.Own:        {Name: "S", DumpName: "s", Axes: perSlot, Required: true, Legal: legalLogits},
		rule.State:      withColumns(rule.InitialStates, abcColumns),
		rule.O:          rule.Outputs,
		rule.FinalState: withColumns(rule.FinalStates, abcColumns),
	},
	Engine: abcEngine{},
})

// abcEngine runs ABC as GSA. It computes s and g from the logits first, and in the backward pass
// it afterwards takes their gradients back to the logits.
type abcEngine struct{}

func (abcEngine) Forward(p *rule.Problem, opt rule.Options) {
	j := newABCJob(p, nil, opt)
	defer j.release()
	operator.Forward(&j.gsa, opt)
}

func (abcEngine) Serve(p *rule.Problem, plan *route.Plan, opt rule.Options) {
	j := newABCJob(p, plan, opt)
	defer j.release()
	operator.Serve(&j.gsa, plan, opt)
}

func (abcEngine) Backward(p *rule.Problem, opt rule.Options) {
	j := newABCJob(p, nil, opt)
	defer j.release()
	// The gradient at the initial normalisers depends on every token's too.
	wantsLogits := p.Gradients[rule.Own].Present() || p.Gradients[rule.State].Present()
	if wantsLogits {
		j.gsa.Gradients[rule.Own] = p.Values[rule.Own].ScratchLike(&j.dsBuffer)
		j.gsa.Gradients[rule.G] = p.Values[rule.Own].ScratchLike(&j.dgBuffer)
	}
	operator.Backward(&j.gsa, opt)
	if wantsLogits {
		j.eachHead((*logitGradients)(j))
	}
}

// An abcJob is one call of ABC, and the memory that later calls reuse.
type abcJob struct {
	abc     *rule.Problem
	gsa     rule.Problem // the same call, with s and g in scratch, and states without normalisers
	plan    *route.Plan  // or nil if there is no pool
	options rule.Options
	slots   int

	// initial is [N,H,M]. It is read before anything is written, since one sequence may
	// overwrite the state that another starts from.
	initial []normaliser

	runner  work.Runner
	scratch []abcScratch // for each worker

	sBuffer, gBuffer, dsBuffer, dgBuffer simd.Buffer
}

type abcScratch struct {
	normalisers, gradients []normaliser
	adjoints               []adjoint
	row, pairs             simd.Buffer
}

var abcJobs = sync.Pool{New: func() any { return new(abcJob) }}

// newABCJob computes s and g, and stores the final normalisers.
func newABCJob(p *rule.Problem, plan *route.Plan, opt rule.Options) *abcJob {
	j := abcJobs.Get().(*abcJob)
	j.abc = p
	j.plan = plan
	j.options = opt
	j.slots = slots.Length(p)

	j.gsa = *p
	j.gsa.Rule = declaration
	j.gsa.GateWidth = j.slots
	j.gsa.Values[rule.Own] = p.Values[rule.Own].ScratchLike(&j.sBuffer)
	j.gsa.Values[rule.G] = p.Values[rule.Own].ScratchLike(&j.gBuffer)
	for _, id := range [...]rule.ID{rule.State, rule.FinalState} {
		j.gsa.Values[id] = p.Values[id].FirstColumns(p.K + p.V)
		j.gsa.Gradients[id] = p.Gradients[id].FirstColumns(p.K + p.V)
	}

	j.initial = work.Grown(j.initial, p.N*p.H*j.slots)
	j.eachHead((*initialNormalisers)(j))
	j.eachHead((*sharesAndGates)(j))
	return j
}

// release drops every reference to the caller's memory, and keeps j for reuse.
func (j *abcJob) release() {
	j.abc = nil
	j.plan = nil
	j.gsa = rule.Problem{}
	abcJobs.Put(j)
}

// eachHead runs a task for each head of each sequence.
func (j *abcJob) eachHead(tasks work.Job) {
	const logitsPerWorker = 1 << 13
	p := j.abc
	logits := float64(p.B*p.T) * float64(p.H) * float64(j.slots)
	workers := work.Workers(j.options.Workers, logits/logitsPerWorker)
	j.scratch = work.Grown(j.scratch, workers)
	for i := range j.scratch {
		s := &j.scratch[i]
		s.normalisers = work.Grown(s.normalisers, j.slots)[:j.slots]
		s.gradients = work.Grown(s.gradients, j.slots)[:j.slots]
		s.adjoints = work.Grown(s.adjoints, j.slots)[:j.slots]
	}
	j.runner.Run(tasks, p.N*p.H, workers)
}
