package rule

import (
	"sync/atomic"

	"github.com/linattn/linattn/internal/operand"
	"github.com/linattn/linattn/internal/simd"
	"github.com/linattn/linattn/internal/work"
	"github.com/linattn/linattn/pool"
)

// CheckValues returns an error with the position of an illegal gate or β, if a checked problem
// has one. An error about a token is a [pool.SequenceError] for the first sequence at fault.
func (p *Problem) CheckValues() error {
	if err := p.checkGamma(); err != nil {
		return err
	}
	for n := range p.N {
		if err := p.checkSequence(n); err != nil {
			return &pool.SequenceError{Sequence: n, Err: err}
		}
	}
	return nil
}

func (p *Problem) checkGamma() error {
	gamma := &p.Values[Gamma]
	for head := range gamma.Dim(0) {
		if err := gamma.CheckToken(p.Rule.Operands[Gamma].Legal, head, 0); err != nil {
			return err
		}
	}
	return nil
}

func (p *Problem) checkSequence(n int) error {
	sequence := p.Sequence(n)
	for id, d := range p.Rule.All() {
		if !p.hasLimitedTokens(id) {
			continue
		}
		for t := range sequence.Len {
			if err := p.Values[id].CheckToken(d.Legal, sequence.Batch, sequence.Start+t); err != nil {
				return err
			}
		}
	}
	return nil
}

// hasLimitedTokens reports whether the call has an operand whose tokens must lie in a range.
func (p *Problem) hasLimitedTokens(id ID) bool {
	d := p.describe(id)
	return p.Values[id].Present() && d.Legal != nil && d.HasTokens()
}

// A screening looks for illegal values at the speed of memory, without finding their position.
type screening struct {
	problem *Problem
	kernels simd.Set
	limited []ID // the operands to look at
	illegal atomic.Bool
	runner  work.Runner
}

// screenTokens is the number of tokens that one task screens.
const screenTokens = 64

// check returns what [Problem.CheckValues] would, but sooner.
func (s *screening) check(p *Problem, opt Options) error {
	s.problem = p
	s.kernels = opt.Kernels
	s.limited = s.limited[:0]
	s.illegal.Store(false)

	valuesPerToken := 0
	for id := range Inputs {
		if p.hasLimitedTokens(id) {
			s.limited = append(s.limited, id)
			valuesPerToken += p.Heads(id) * p.Width(id)
		}
	}
	if valuesPerToken > 0 {
		// Screening is so quick that even a number of workers which the caller chose is capped.
		const valuesPerWorker = 1 << 18
		tokens := p.B * p.T
		worthwhile := tokens * valuesPerToken / valuesPerWorker
		workers := min(work.Workers(opt.Workers, float64(worthwhile)), 1+worthwhile)
		s.runner.Run(s, work.CeilDiv(tokens, screenTokens), workers)
	}
	if s.illegal.Load() {
		return p.CheckValues()
	}
	return p.checkGamma()
}

// Do screens the tokens of one task.
func (s *screening) Do(_, task int) {
	p := s.problem
	start := task * screenTokens
	end := min(start+screenTokens, p.B*p.T)
	for start < end {
		// A task can reach from one row of the batch into the next.
		tokens := operand.Sequence{Batch: start / p.T, Start: start % p.T}
		tokens.Len = min(end-start, p.T-tokens.Start)
		for _, id := range s.limited {
			if !p.Values[id].TokensAreLegal(s.kernels, p.Rule.Operands[id].Legal, tokens) {
				s.illegal.Store(true)
			}
		}
		start += tokens.Len
	}
}
