package dump

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/linattn/linattn/decay"
	"github.com/linattn/linattn/gla"
	"github.com/linattn/linattn/internal/call"
	"github.com/linattn/linattn/internal/oracle"
	"github.com/linattn/linattn/internal/rules"
	"github.com/linattn/linattn/internal/verify"
	"github.com/linattn/linattn/tensor"
)

// A Problem is the checked call that a file describes.
type Problem struct {
	call.Problem
	Inputs oracle.Args
	Grad   oracle.Results
}

// HasGrad reports whether there is a backward pass to run.
func (p *Problem) HasGrad() bool { return p.Grad.O != nil || p.Grad.State != nil }

// Float32 returns the arguments for package gla.
func (p *Problem) Float32() (rules.Args[float32], gla.Outputs[float32]) {
	narrow := tensor.Convert[float32, float64]
	return call.Map(p.Inputs, narrow, narrow), gla.Outputs[float32]{O: narrow(p.Grad.O), State: narrow(p.Grad.State)}
}

// Problem checks that the file's tensors, its results included, fit each other.
// Where it has a gradient without its input, the input is zeros.
func (f *File) Problem(scale float64) (*Problem, error) {
	for _, name := range []string{Q, K, V} {
		if _, ok := f.Tensors[name]; !ok {
			return nil, fmt.Errorf("the file has no %s; the names not used are %q", name, f.Unused)
		}
	}
	p := &Problem{Problem: call.Problem{Offsets: f.Offsets, Scale: scale}}
	bind := func(o *call.Operand, name string) *tensor.Tensor[float64] {
		call.Bind(o, f.Tensors[name].Name, f.Tensors[name].Values)
		return f.Tensors[name].Values
	}
	p.Inputs = oracle.Args{Offsets: f.Offsets, Scale: scale}
	for id, input := range call.Each(&p.Inputs) {
		values, dx := bind(&p.Values[id], id.String()), bind(&p.Gradients[id], "d"+id.String())
		if values == nil && dx != nil {
			values = tensor.New[float64](dx.Shape()...)
			call.Bind(&p.Values[id], f.Tensors["d"+id.String()].Name, values)
		}
		*input = values
	}
	p.Grad = oracle.Results{O: bind(&p.Gradients[call.O], DO), State: bind(&p.Gradients[call.FinalState], DFinalState)}
	bind(&p.Values[call.O], verify.O)
	bind(&p.Values[call.FinalState], verify.FinalState)

	err := p.Check()
	if errors.Is(err, call.ErrShape) {
		return nil, fmt.Errorf("%w\n(-head-first reads [B H T ·] and -v-first reads [N H V K]; shapes here are as reordered)", err)
	}
	if err := cmp.Or(err, f.checkGates(Gamma), f.checkGates(G)); err != nil {
		return nil, err
	}
	return p, nil
}

func (f *File) checkGates(name string) error {
	t, ok := f.Tensors[name]
	if !ok {
		return nil
	}
	err := decay.Validate(t.Values.Permute(f.Axes(name, t.Values.Rank())...))
	switch {
	case err == nil:
		return nil
	case slices.ContainsFunc(t.Values.Raw(), func(g float64) bool { return !(0 <= g && g <= 1) }):
		return fmt.Errorf("%s: %w", t.Name, err)
	}
	return fmt.Errorf("%s: %w\nLikely cause: every element lies in [0, 1], so the gate was saved as exp(g). Save its logarithm", t.Name, err)
}
