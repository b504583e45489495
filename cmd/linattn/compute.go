package main

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/linattn/linattn/cmd/linattn/internal/dump"
	"github.com/linattn/linattn/gla"
	"github.com/linattn/linattn/internal/check/rules"
	"github.com/linattn/linattn/internal/checkpoint/safetensors"
	"github.com/linattn/linattn/internal/rule"
	"github.com/linattn/linattn/tensor"
)

// runFile writes a copy of a file in which the results are those of its rule's package.
func (c console) runFile(path, output string, flags fileFlags, opt rule.Options) error {
	if err := flags.check(); err != nil {
		return err
	}
	file, err := dump.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	p, err := readInputs(file, flags)
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	results, err := compute(p, opt)
	if err != nil {
		return err
	}

	written := file.ReplaceResults(p, results)
	if flags.Scale != 0 {
		file.ReplaceScale(flags.Scale)
	}
	if err := file.Write(output); err != nil {
		return fmt.Errorf("cannot write %s: %w", output, err)
	}
	printProblem(c.out, p)
	fmt.Fprintf(c.out, "Wrote %s with the inputs and %s.\n", output, strings.Join(written, ", "))
	return nil
}

// readInputs returns the call that a file describes, if its rule's package can run that.
func readInputs(file *dump.File, flags fileFlags) (*dump.Problem, error) {
	flags.SkipResults = true
	p, err := file.Problem(flags.Options)
	if err != nil {
		return nil, err
	}
	if err := cmp.Or(p.CheckValues(), flags.checkUnused(p)); err != nil {
		return nil, err
	}
	if p.NormEpsilon > 0 && !p.Rule.HasNorm {
		return nil, fmt.Errorf("run has -norm-eps only for the %s rule, and the file's rule is %v",
			strings.Join(rulesWithNorm(), " or "), p.Rule)
	}
	return p, nil
}

func rulesWithNorm() []string {
	var names []string
	for _, r := range rules.All {
		if r.HasNorm {
			names = append(names, r.Name)
		}
	}
	return names
}

// compute runs the rule in a 16-bit type if all the tokens' vectors have that type. This only saves
// memory, since a 16-bit result is the float32 one rounded.
func compute(p *dump.Problem, opt rule.Options) (map[dump.Role]dump.Values, error) {
	switch {
	case vectorsHaveType(p, safetensors.BF16):
		return computeAs[tensor.BFloat16](p, opt)
	case vectorsHaveType(p, safetensors.F16):
		return computeAs[tensor.Float16](p, opt)
	}
	return computeAs[float32](p, opt)
}

func vectorsHaveType(p *dump.Problem, dtype safetensors.Type) bool {
	for _, t := range p.Tensors {
		isVector := t.ID < rule.Vectors || t.ID == rule.O
		if isVector && t.Type != dtype {
			return false
		}
	}
	return true
}

func computeAs[E gla.Element](p *dump.Problem, opt rule.Options) (map[dump.Role]dump.Values, error) {
	in, grad := dump.Arguments[E](p)
	out, err := rule.Forward(in, opt)
	if err != nil {
		return nil, err
	}
	results := map[dump.Role]dump.Values{}
	addResult(results, dump.Operand(rule.O), out.O)
	addResult(results, dump.Operand(rule.FinalState), out.State)
	if !p.HasOutputGradients() {
		return results, nil
	}

	gradients, err := rule.Backward(in, grad, opt)
	if err != nil {
		return nil, err
	}
	for id := range rule.Vectors {
		addResult(results, dump.Gradient(id), *gradients.Vector(id))
	}
	for id := rule.Vectors; id < rule.Inputs; id++ {
		addResult(results, dump.Gradient(id), *gradients.Other(id))
	}
	return results, nil
}

// addResult adds a result, unless it is nil.
func addResult[E tensor.Float](results map[dump.Role]dump.Values, role dump.Role, t *tensor.Tensor[E]) {
	if t != nil {
		results[role] = dump.ValuesOf(t)
	}
}
