package dump

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/linattn/linattn/decay"
	"github.com/linattn/linattn/gla"
	"github.com/linattn/linattn/internal/call"
	"github.com/linattn/linattn/internal/verify"
	"github.com/linattn/linattn/ref"
	"github.com/linattn/linattn/tensor"
)

// A Problem is the checked call that a file describes.
type Problem struct {
	call.Problem
	Inputs ref.Inputs
	Grad   ref.Outputs
}

// HasGrad reports whether there is a backward pass to run.
func (p *Problem) HasGrad() bool { return p.Grad.O != nil || p.Grad.State != nil }

// Float32 returns the arguments for package gla.
func (p *Problem) Float32() (gla.Inputs[float32], gla.Outputs[float32]) {
	in, narrow := p.Inputs, tensor.Convert[float32, float64]
	return gla.Inputs[float32]{
		Q: narrow(in.Q), K: narrow(in.K), V: narrow(in.V),
		Gamma: narrow(in.Gamma), G: narrow(in.G), State: narrow(in.State), Offsets: in.Offsets, Scale: in.Scale,
	}, gla.Outputs[float32]{O: narrow(p.Grad.O), State: narrow(p.Grad.State)}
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
	var out, grad call.Results
	var d call.Tensors
	bind := func(o *call.Operand, name string) *tensor.Tensor[float64] {
		call.Bind(o, f.Tensors[name].Name, f.Tensors[name].Values)
		return f.Tensors[name].Values
	}
	input := func(o, gradient *call.Operand, name, gradientName string) *tensor.Tensor[float64] {
		values, dx := bind(o, name), bind(gradient, gradientName)
		if values == nil && dx != nil {
			values = tensor.New[float64](dx.Shape()...)
			call.Bind(o, f.Tensors[gradientName].Name, values)
		}
		return values
	}
	p.Inputs = ref.Inputs{
		Q: input(&p.In.Q, &d.Q, Q, verify.DQ), K: input(&p.In.K, &d.K, K, verify.DK), V: input(&p.In.V, &d.V, V, verify.DV),
		Gamma: input(&p.In.Gamma, &d.Gamma, Gamma, verify.DGamma), G: input(&p.In.G, &d.G, G, verify.DG),
		State: input(&p.In.State, &d.State, State, verify.DState), Offsets: f.Offsets, Scale: scale,
	}
	p.Grad = ref.Outputs{O: bind(&grad.O, DO), State: bind(&grad.State, DFinalState)}
	bind(&out.O, verify.O)
	bind(&out.State, verify.FinalState)

	err := p.Check()
	if err == nil {
		err = cmp.Or(p.CheckResults(&grad), p.CheckResults(&out), p.CheckGradients(&d))
	}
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
