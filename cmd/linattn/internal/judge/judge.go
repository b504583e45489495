// Package judge decides whether the results in a dump are right, and if not,
// where they are wrong and why.
//
// A replay runs the oracle over the file in pieces, and a trial holds results against
// it. A cause is either a hypothesis, under which a second trial finds the results
// right, or a pattern of errors that fits nothing else.
package judge

import (
	"errors"
	"fmt"
	"slices"

	"github.com/linattn/linattn/cmd/linattn/internal/dump"
	"github.com/linattn/linattn/internal/check/measure"
	"github.com/linattn/linattn/internal/check/rules"
	"github.com/linattn/linattn/internal/check/verify"
	"github.com/linattn/linattn/internal/checkpoint/safetensors"
	"github.com/linattn/linattn/internal/rule"
)

// tolerances leave a sound kernel several times its usual error.
var tolerances = map[safetensors.Type]float64{
	safetensors.F64: 1e-10, safetensors.F32: 5e-5, safetensors.F16: 4e-3, safetensors.BF16: 2e-2,
}

// A Watcher is called before each pass over the file, and stop after it. In between,
// any goroutine may ask what fraction is done.
type Watcher func(pass string, fraction func() float64) (stop func())

// relabel returns a watcher that gives all passes one name.
func relabel(watch Watcher, name string) Watcher {
	return func(_ string, fraction func() float64) func() { return watch(name, fraction) }
}

// A Case is a dump and what its author says about it.
type Case struct {
	File *dump.File
	dump.Options
	Chunk     int     // of the kernel under test, or 0 if unknown
	Tolerance float64 // 0 to suit the element types
	Watch     Watcher
}

// A Report has a verdict on each of a file's results.
type Report struct {
	*dump.Problem
	Verdicts []*Verdict
}

// Right reports whether every result is.
func (r *Report) Right() bool {
	return !slices.ContainsFunc(r.Verdicts, func(v *Verdict) bool { return !v.Right() })
}

// Judge recomputes the results that the file has.
func (c *Case) Judge() (*Report, error) {
	t, err := c.try(c.Options)
	if err != nil {
		return c.salvage(err)
	}
	if len(t.wrong()) > 0 {
		c.explain(t)
	}
	return &Report{t.Problem, t.verdicts}, nil
}

func (c *Case) try(opt dump.Options) (*trial, error) {
	p, results, err := c.read(opt)
	if err != nil {
		return nil, err
	}
	if err := checkInputs(p); err != nil {
		return nil, err
	}
	t := c.newTrial(p, variation{}, results, c.Watch)
	return t, t.run()
}

// salvage looks for the reason why a file cannot be used.
func (c *Case) salvage(failure error) (*Report, error) {
	// Tensors called beta, a or b that make no other rule may be there for other reasons.
	if opt := c.Options; opt.Rule == nil {
		opt.Rule = rules.GLA
		if t, err := c.try(opt); err == nil && len(t.wrong()) == 0 {
			return &Report{t.Problem, t.verdicts}, nil
		}
	}
	for _, h := range slices.Concat(c.layouts(), c.illegalGates()) {
		if len(c.test(h, nil)) > 0 {
			return nil, fmt.Errorf("%w\nLikely cause: %s", failure, h.cause)
		}
	}
	return nil, failure
}

// read returns the file's problem and the names of its results.
func (c *Case) read(opt dump.Options) (p *dump.Problem, results []string, err error) {
	if p, err = c.File.Problem(opt); err != nil {
		return nil, nil, err
	}
	results = slices.DeleteFunc(slices.Clone(verify.Names), func(name string) bool { return p.Tensors[name].Values == nil })
	if len(results) == 0 {
		return nil, nil, fmt.Errorf("nothing to check: the file has none of %q; the names not used are %q", verify.Names, p.Unused)
	}
	if slices.ContainsFunc(results, verify.IsGradient) && !p.HasGrad() {
		return nil, nil, errors.New("the file has gradients, but neither do nor dfinal_state to compute them from")
	}
	return p, results, nil
}

func checkInputs(p *dump.Problem) error {
	if err := p.CheckValues(); err != nil {
		return err
	}
	for id := range p.Rule.All() {
		name := p.Rule.DumpName(id)
		if id >= rule.Inputs {
			name = "d" + name
		}
		if t := p.Tensors[name]; t.Values != nil && id != rule.G && id != rule.Gamma && !t.Values.All(measure.Finite) {
			return fmt.Errorf("the input %s has a NaN or Inf, so no result can be called right", t.Name)
		}
	}
	return nil
}

// tolerance suits the narrowest type among the arguments and one result.
func (c *Case) tolerance(p *dump.Problem, result string) (tolerance float64) {
	if c.Tolerance > 0 {
		return c.Tolerance
	}
	for name, t := range p.Tensors {
		if name == result || !dump.IsResult(name) {
			tolerance = max(tolerance, tolerances[t.Type])
		}
	}
	if result == verify.DGamma {
		return 4 * tolerance // a long sum that cancels
	}
	return tolerance
}

// chunks returns the sizes that the kernel may have used, smallest first.
func (c *Case) chunks() []int {
	if c.Chunk > 0 {
		return []int{c.Chunk}
	}
	return []int{16, 32, 64, 128, 256}
}
