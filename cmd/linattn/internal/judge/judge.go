// Package judge decides whether the results in a dump are right, and if not, where they are wrong
// and why.
//
// A replay runs the float64 oracle over the file, a piece at a time. A trial holds the file's
// results against a replay, and reaches a verdict on each.
//
// A wrong result may then get a cause, of one of two kinds. A hypothesis is a cause that can be
// recomputed: it is confirmed if a second trial under it finds the results right. A pattern is a
// cause that can only be recognised by where the error lies, or by its size. explain.go has the
// list of each kind. Naming no cause is better than naming a false one.
package judge

import (
	"errors"
	"fmt"
	"slices"

	"github.com/linattn/linattn/cmd/linattn/internal/dump"
	"github.com/linattn/linattn/internal/check/measure"
	"github.com/linattn/linattn/internal/rule"
)

// A Case is a dump, and what its author says about it.
type Case struct {
	File *dump.File
	dump.Options
	Chunk     int     // the chunk size of the kernel under test, or 0 if it is unknown
	Tolerance float64 // the error allowed in a head, or 0 to suit the element types
	Watch     Watcher
}

// A Watcher is called before each pass over the file, and the function that it returns is called
// after the pass. In between, any goroutine may ask what fraction of the pass is done.
type Watcher func(pass string, fraction func() float64) (stop func())

// renamed returns a watcher that gives every pass the same name.
func (w Watcher) renamed(name string) Watcher {
	return func(_ string, fraction func() float64) func() { return w(name, fraction) }
}

// A Report has a verdict on each of a file's results.
type Report struct {
	*dump.Problem
	Verdicts []*Verdict
}

// Right reports whether every result is right.
func (r *Report) Right() bool { return every(r.Verdicts, (*Verdict).Right) }

// Judge recomputes the results that the file has, and explains those that are wrong.
func (c *Case) Judge() (*Report, error) {
	t, err := c.try(c.Options)
	if err != nil {
		return c.salvage(err)
	}
	if len(t.wrong()) > 0 {
		c.explain(t)
	}
	return t.report(), nil
}

// try reads the file in one way, and reaches a verdict on each of its results.
func (c *Case) try(opt dump.Options) (*trial, error) {
	p, err := c.read(opt)
	if err != nil {
		return nil, err
	}
	if err := checkArguments(p); err != nil {
		return nil, err
	}
	t := &trial{Problem: p, watch: c.Watch}
	for _, result := range p.Results() {
		t.add(result, c.tolerance(p, result))
	}
	return t, t.run()
}

// salvage deals with a file that cannot be used as it was read. It returns the same failure, with
// its likely cause if there is one, unless the file is right after all.
func (c *Case) salvage(failure error) (*Report, error) {
	// Tensors whose names implied a rule that they do not fit may be there for other reasons.
	if c.Rule == nil {
		plain := c.Options
		plain.Rule = dump.DefaultRule
		if t, err := c.try(plain); err == nil && len(t.wrong()) == 0 {
			return t.report(), nil
		}
	}
	for _, h := range slices.Concat(c.otherLayouts(), c.illegalGates(), c.otherRules(c.Rule)) {
		if len(c.test(h, nil)) > 0 {
			return nil, fmt.Errorf("%w\nLikely cause: %s", failure, h.cause)
		}
	}
	return nil, failure
}

// read returns one reading of the file, if that has results which can be checked.
func (c *Case) read(opt dump.Options) (*dump.Problem, error) {
	p, err := c.File.Problem(opt)
	if err != nil {
		return nil, err
	}
	results := p.Results()
	if len(results) == 0 {
		return nil, fmt.Errorf("nothing to check: the file has none of %q; the names not used are %q",
			resultNames(p.Rule), p.Unused)
	}
	if slices.ContainsFunc(results, isGradient) && !p.HasOutputGradients() {
		return nil, errors.New("the file has gradients, but neither do nor dfinal_state to compute them from")
	}
	return p, nil
}

func resultNames(r *rule.Rule) []string {
	var names []string
	for _, field := range dump.Fields(r) {
		if field.IsResult() {
			names = append(names, field.Name)
		}
	}
	return names
}

// checkArguments returns an error if an argument has a value that is illegal or not finite.
func checkArguments(p *dump.Problem) error {
	if err := p.CheckValues(); err != nil {
		return err
	}
	for _, t := range p.Tensors {
		hasOwnRange := p.Rule.Operands[t.ID].Legal != nil // and that of a gate has -Inf in it
		if !t.IsResult() && !hasOwnRange && !t.Values.All(measure.Finite) {
			return fmt.Errorf("the input %s has a NaN or Inf, so no result can be called right", t.Name)
		}
	}
	return nil
}

// chunks returns the chunk sizes that the kernel may have, smallest first.
func (c *Case) chunks() []int {
	if c.Chunk > 0 {
		return []int{c.Chunk}
	}
	return []int{16, 32, 64, 128, 256}
}

func isGate(id rule.ID) bool { return id == rule.G || id == rule.Gamma }

func every[T any](items []T, test func(T) bool) bool {
	return !slices.ContainsFunc(items, func(item T) bool { return !test(item) })
}

// filter returns a new slice of the items that pass a test.
func filter[T any](items []T, test func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(items), func(item T) bool { return !test(item) })
}
