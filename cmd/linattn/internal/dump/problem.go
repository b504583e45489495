package dump

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/linattn/linattn/decay"
	"github.com/linattn/linattn/gla"
	"github.com/linattn/linattn/internal/check/rules"
	"github.com/linattn/linattn/internal/checkpoint/safetensors"
	"github.com/linattn/linattn/internal/operand"
	"github.com/linattn/linattn/internal/rule"
	"github.com/linattn/linattn/tensor"
)

// Options say how to read a file.
type Options struct {
	Layout
	Rule        *rule.Rule // nil for the one that the file's names imply
	Scale       float64    // 0 for the file's own, or else 1/√K
	NormEpsilon float64
	NoResults   bool // pass over the file's results, whatever their shapes
}

// A Tensor is one of a file's arguments or results. Its zero value is an absent one.
type Tensor struct {
	Name   string // as the file spells it
	Type   safetensors.Type
	Values Values // with the axes of the operators
}

// A Problem is the call that a file describes, with its shapes checked.
type Problem struct {
	rule.Problem
	Layout
	Tensors     map[string]Tensor // by the names that are not aliases
	Unused      []string          // sorted
	ScaleSource string            // for people; empty unless the file has a scale
}

// Problem reads the file's tensors, and checks that they fit each other. Where it
// has a gradient without its input, the input is zeros, or ones for β.
func (f *File) Problem(opt Options) (*Problem, error) {
	p := &Problem{Layout: opt.Layout, Tensors: map[string]Tensor{}}
	var err error
	if p.NormEpsilon = opt.NormEpsilon; opt.Rule != nil {
		p.Rule = opt.Rule
	} else if p.Rule, err = f.rule(); err != nil {
		return nil, err
	}
	for _, spelling := range slices.Sorted(maps.Keys(f.content.Tensors)) {
		if err := f.adopt(p, spelling, opt.NoResults); err != nil {
			return nil, err
		}
	}
	if err := f.adoptScale(p, opt.Scale); err != nil {
		return nil, err
	}
	slices.Sort(p.Unused)
	if err := p.checkShapes(); err != nil {
		if opt.Rule == nil && p.Rule != rules.GLA {
			err = fmt.Errorf("%w\n(the file's names imply the rule %v; -rule sets another)", err, p.Rule)
		}
		return nil, err
	}
	return p, nil
}

func (f *File) adopt(p *Problem, spelling string, noResults bool) (err error) {
	name, e := canonical(spelling), f.content.Tensors[spelling]
	if earlier, taken := p.Tensors[name]; taken {
		return fmt.Errorf("both %s and %s are present, want one", earlier.Name, spelling)
	}
	t := Tensor{Name: spelling, Type: e.Type}
	switch _, known := operandNamed(p.Rule, name); {
	case name == scaleName:
		return nil
	case name == offsetsName:
		p.Offsets, err = safetensors.LoadInts(e)
	case name == gammaName && !known:
		err = fmt.Errorf("is not an input of the rule %v; add it to g, or choose another rule with -rule", p.Rule)
	case !known:
		p.Unused = append(p.Unused, spelling)
		return nil
	case noResults && IsResult(name):
		return nil
	default:
		if t.Values, err = f.values(spelling); err == nil {
			t.Values = t.Values.permute(p.Axes(name, len(e.Shape)))
		}
	}
	if err != nil {
		return fmt.Errorf("%s %w", spelling, err)
	}
	p.Tensors[name] = t
	return nil
}

func (p *Problem) checkShapes() error {
	for id := range rule.Vectors {
		if p.Rule.Has(id) && p.Input(id) == nil {
			return fmt.Errorf("the file has no %v; the names not used are %q", p.Rule.DumpName(id), p.Unused)
		}
	}
	for id := range p.Rule.All() {
		d := p.Tensors["d"+p.Rule.DumpName(id)]
		if d.Values != nil {
			d.Values.bind(&p.Gradients[id], d.Name)
		}
		if id < rule.Inputs && p.Input(id) == nil && d.Values != nil {
			p.Tensors[p.Rule.DumpName(id)] = Tensor{Name: d.Name, Values: neutral(id, d.Values.Shape())}
		}
		if t := p.Tensors[p.Rule.DumpName(id)]; t.Values != nil {
			t.Values.bind(&p.Values[id], t.Name)
		}
	}
	err := p.Check()
	if errors.Is(err, operand.ErrShape) {
		return fmt.Errorf("%w\n(-head-first reads [B H T ·] and -v-first reads [N H V K]; shapes here are as reordered)", err)
	}
	return err
}

// neutral returns the input that is the same as none.
func neutral(id rule.ID, shape []int) Values {
	t := tensor.New[float32](shape...)
	for i := 0; id == rule.Beta && i < len(t.Raw()); i++ {
		t.Raw()[i] = 1
	}
	return ValuesOf(t)
}

// Input returns an input, or nil if there is none.
func (p *Problem) Input(id rule.ID) Values { return p.Tensors[p.Rule.DumpName(id)].Values }

// HasGrad reports whether there is a backward pass to run.
func (p *Problem) HasGrad() bool {
	return p.Tensors[DO].Values != nil || p.Tensors[DFinalState].Values != nil
}

// HasIllegalGate reports whether G or Gamma is present, with an element that is positive or NaN.
func (p *Problem) HasIllegalGate(id rule.ID) bool {
	return p.Input(id) != nil && !p.Input(id).All(func(g float64) bool { return g <= 0 })
}

// CheckValues returns an error with the position of the first illegal gate or β.
func (p *Problem) CheckValues() error {
	for _, id := range []rule.ID{rule.Gamma, rule.G} {
		if t := p.Tensors[p.Rule.DumpName(id)]; p.HasIllegalGate(id) {
			return fmt.Errorf("%s: %w", t.Name, decay.Validate(t.Values.permute(p.Axes(p.Rule.DumpName(id), len(t.Values.Shape()))).Wide()))
		}
	}
	return p.Problem.CheckValues()
}

// Arguments returns the inputs and the gradients at the outputs, for an operator.
func Arguments[E gla.Element](p *Problem) (rule.Args[E, float32], rule.Results[E, float32]) {
	in := rule.Args[E, float32]{Rule: p.Rule, Offsets: p.Offsets, Scale: p.Scale, NormEpsilon: p.NormEpsilon}
	for id := range rule.Vectors {
		*in.Vector(id) = as[E](p.Input(id))
	}
	for id := rule.Vectors; id < rule.Inputs; id++ {
		*in.Other(id) = as[float32](p.Input(id))
	}
	return in, rule.Results[E, float32]{O: as[E](p.Tensors[DO].Values), State: as[float32](p.Tensors[DFinalState].Values)}
}
