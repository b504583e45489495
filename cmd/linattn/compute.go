package main

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/linattn/linattn/cmd/linattn/internal/dump"
	"github.com/linattn/linattn/gla"
	"github.com/linattn/linattn/internal/check/verify"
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
	flags.NoResults = true
	p, err := file.Problem(flags.Options)
	if err == nil {
		err = cmp.Or(p.CheckValues(), flags.checkUnused(p))
	}
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	if p.NormEpsilon > 0 && !p.Rule.HasNorm {
		return fmt.Errorf("%s: run has -norm-eps only for the delta rule, and the file's rule is %v", path, p.Rule)
	}
	results, err := computeFor(p)(p, opt)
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

// computeFor picks a 16-bit type if all the tokens' vectors have it. That only saves
// memory: a 16-bit result is the float32 one, rounded.
func computeFor(p *dump.Problem) func(*dump.Problem, rule.Options) (map[string]dump.Values, error) {
	dtype := p.Tensors["q"].Type
	for _, name := range []string{"k", "v", "a", "b", dump.DO} {
		if t, ok := p.Tensors[name]; ok && t.Type != dtype {
			return compute[float32]
		}
	}
	switch dtype {
	case safetensors.BF16:
		return compute[tensor.BFloat16]
	case safetensors.F16:
		return compute[tensor.Float16]
	}
	return compute[float32]
}

func compute[E gla.Element](p *dump.Problem, opt rule.Options) (map[string]dump.Values, error) {
	in, grad := dump.Arguments[E](p)
	out, err := rule.Forward(in, opt)
	if err != nil {
		return nil, err
	}
	results := map[string]dump.Values{verify.O: dump.ValuesOf(out.O), verify.FinalState: dump.ValuesOf(out.State)}
	if !p.HasGrad() {
		return results, nil
	}
	d, err := rule.Backward(in, grad, opt)
	for id := range rule.Vectors {
		addGradient(results, p.Rule.DumpName(id), *d.Vector(id))
	}
	for id := rule.Vectors; id < rule.Inputs; id++ {
		addGradient(results, p.Rule.DumpName(id), *d.Other(id))
	}
	return results, err
}

func addGradient[E tensor.Float](results map[string]dump.Values, input string, gradient *tensor.Tensor[E]) {
	if gradient != nil {
		results["d"+input] = dump.ValuesOf(gradient)
	}
}
