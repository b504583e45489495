package main

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/linattn/linattn/cmd/linattn/internal/dump"
	"github.com/linattn/linattn/gla"
	"github.com/linattn/linattn/internal/call"
	"github.com/linattn/linattn/internal/check/rules"
	"github.com/linattn/linattn/internal/check/verify"
	"github.com/linattn/linattn/internal/checkpoint/safetensors"
	"github.com/linattn/linattn/tensor"
)

// runFile writes a copy of a file in which the results are those of its rule's package.
func (c console) runFile(path, output string, flags fileFlags, opt gla.Options) error {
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
	if p.NormEpsilon > 0 && p.Rule != call.Delta {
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
func computeFor(p *dump.Problem) func(*dump.Problem, gla.Options) (map[string]dump.Values, error) {
	dtype := p.Tensors[call.Q.String()].Type
	for _, name := range []string{call.K.String(), call.V.String(), call.A.String(), call.B.String(), dump.DO} {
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

func compute[E gla.Element](p *dump.Problem, opt gla.Options) (map[string]dump.Values, error) {
	in, grad := dump.Arguments[E](p)
	out, err := rules.Forward(in, opt)
	if err != nil {
		return nil, err
	}
	results := map[string]dump.Values{verify.O: dump.ValuesOf(out.O), verify.FinalState: dump.ValuesOf(out.State)}
	if !p.HasGrad() {
		return results, nil
	}
	d, err := rules.Backward(in, grad, opt)
	vectors, others := d.Fields()
	addGradients(results, 0, vectors[:])
	addGradients(results, call.Beta, others[:])
	return results, err
}

func addGradients[E tensor.Float](results map[string]dump.Values, first call.ID, fields []**tensor.Tensor[E]) {
	for i, t := range fields {
		if *t != nil {
			results["d"+(first+call.ID(i)).String()] = dump.ValuesOf(*t)
		}
	}
}
