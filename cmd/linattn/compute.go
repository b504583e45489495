package main

import (
	"fmt"
	"strings"

	"github.com/nlpodyssey/safetensors"

	"github.com/linattn/linattn/gla"
	"github.com/linattn/linattn/internal/dump"
	"github.com/linattn/linattn/internal/rules"
	"github.com/linattn/linattn/internal/verify"
	"github.com/linattn/linattn/tensor"
)

// storedLike names the input whose 16-bit type a result takes. All else is float32.
var storedLike = map[string]string{verify.O: dump.V, verify.DQ: dump.Q, verify.DK: dump.K, verify.DV: dump.V}

// runFile writes a copy of a file in which the results are those of package gla.
func (c console) runFile(path, output string, flags fileFlags, opt gla.Options) error {
	file, err := dump.Read(path, flags.Layout)
	if err != nil {
		return err
	}
	for _, name := range verify.Names {
		file.Remove(name)
	}
	p, err := file.Problem(flags.scale)
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	results, err := compute(p, opt)
	if err != nil {
		return err
	}
	var written []string
	for _, name := range verify.Names {
		if results[name] == nil {
			continue
		}
		dtype := file.Tensors[storedLike[name]].Type
		if dtype != safetensors.F16 && dtype != safetensors.BF16 {
			dtype = safetensors.F32
		}
		if err := file.Put(name, dtype, tensor.Convert[float64](results[name])); err != nil {
			return err
		}
		written = append(written, name)
	}
	if err := file.Write(output); err != nil {
		return fmt.Errorf("cannot write %s: %w", output, err)
	}
	fmt.Fprintf(c.out, "Wrote %s with the inputs and %s.\n", output, strings.Join(written, ", "))
	printUnused(c.out, file.Unused)
	return nil
}

// compute runs in float32 whatever the file's types: a 16-bit result of package gla
// is the float32 one, rounded.
func compute(p *dump.Problem, opt gla.Options) (verify.Results, error) {
	in, grad := p.Float32()
	out, err := rules.Forward(in, opt)
	var d rules.Args[float32]
	if err == nil && p.HasGrad() {
		d, err = rules.Backward(in, grad, opt)
	}
	return verify.Collect(out, d), err
}
