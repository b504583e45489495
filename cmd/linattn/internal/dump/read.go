package dump

import (
	"errors"
	"fmt"
	"maps"
	"slices"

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
	SkipResults bool // leave the file's results unread, whatever their shapes
}

// Problem reads the file's tensors, and checks that they fit each other.
func (f *File) Problem(opt Options) (*Problem, error) {
	p := &Problem{Layout: opt.Layout, arguments: map[Role]Values{}}
	p.Rule = opt.Rule
	p.NormEpsilon = opt.NormEpsilon
	if p.Rule == nil {
		implied, err := f.impliedRule()
		if err != nil {
			return nil, err
		}
		p.Rule = implied
	}
	if err := f.readTensors(p, opt); err != nil {
		return nil, err
	}
	if err := f.readScale(p, opt.Scale); err != nil {
		return nil, err
	}
	slices.Sort(p.Unused)

	err := p.checkShapes()
	if errors.Is(err, operand.ErrShape) {
		const hint = "-head-first reads [B H T ·] and -v-first reads [N H V K]; shapes here are as reordered"
		err = fmt.Errorf("%w\n(%s)", err, hint)
	}
	if err != nil && opt.Rule == nil && p.Rule != DefaultRule {
		err = fmt.Errorf("%w\n(the file's names imply the rule %v; -rule sets another)", err, p.Rule)
	}
	if err != nil {
		return nil, err
	}
	return p, nil
}

// readTensors fills in the problem's tensors and offsets, and lists the other names as not used.
func (f *File) readTensors(p *Problem, opt Options) error {
	names := &nameSet{unused: slices.Sorted(maps.Keys(f.content.Tensors))}
	for _, field := range Fields(p.Rule) {
		name, found := names.take(field.Name)
		if !found || opt.SkipResults && field.IsResult() {
			continue
		}
		values, err := f.values(name)
		if err != nil {
			return fmt.Errorf("%s %w", name, err)
		}
		field.Name = name
		t := Tensor{Field: field, Type: f.content.Tensors[name].Type, Values: p.reorder(field.Role, values)}
		p.Tensors = append(p.Tensors, t)
	}

	// A constant gate changes every result, so a rule that lacks one must not pass over it.
	if name, found := names.take(DefaultRule.DumpName(rule.Gamma)); found {
		const advice = "add it to g, or choose another rule with -rule"
		return fmt.Errorf("%s is not an input of the rule %v; %s", name, p.Rule, advice)
	}
	offsetsErr := f.readOffsets(&p.Offsets, names, offsetsName)
	var keyOffsetsErr error
	if p.Rule.TakesCache() {
		keyOffsetsErr = f.readOffsets(&p.KeyOffsets, names, keyOffsetsName)
	}
	names.take(scaleName) // readScale lists it again if it is not a scale
	p.Unused = names.unused
	return errors.Join(names.conflict, offsetsErr, keyOffsetsErr)
}

func (f *File) readOffsets(offsets *[]int, names *nameSet, wanted string) (err error) {
	name, found := names.take(wanted)
	if !found {
		return nil
	}
	*offsets, err = safetensors.LoadInts(f.content.Tensors[name])
	if err != nil {
		return fmt.Errorf("%s %w", name, err)
	}
	return nil
}

// A nameSet hands out the names in a file, each once.
type nameSet struct {
	unused   []string
	conflict error // is set if the file has both a name that was wanted and its synonym
}

// take returns the file's own spelling of a name.
func (s *nameSet) take(wanted string) (name string, found bool) {
	var matches, others []string
	for _, name := range s.unused {
		if canonical(name) == canonical(wanted) {
			matches = append(matches, name)
		} else {
			others = append(others, name)
		}
	}
	if len(matches) == 0 {
		return "", false
	}
	if len(matches) > 1 {
		s.conflict = fmt.Errorf("both %s and %s are present, want one", matches[0], matches[1])
	}
	s.unused = others
	return matches[0], true
}

// checkShapes hands the tensors to the rule's own checks, which also read the dimensions.
func (p *Problem) checkShapes() error {
	for _, t := range p.Tensors {
		if t.part == nil {
			p.bind(t)
		}
	}
	for id, d := range p.Rule.All() {
		if d.Required && p.Tensor(Operand(id)).Values == nil {
			return fmt.Errorf("the file has no %s; the names not used are %q", d.DumpName, p.Unused)
		}
	}
	if err := p.Check(); err != nil {
		return err
	}
	return p.joinStateParts()
}

// bind makes a tensor an operand of the call. The operands come before the gradients, so a gradient
// that has no input by then can imply one.
func (p *Problem) bind(t Tensor) {
	if t.IsGradient {
		t.Values.bind(&p.Gradients[t.ID], t.Name)
	} else {
		t.Values.bind(&p.Values[t.ID], t.Name)
	}
	switch {
	case !t.IsResult():
		p.arguments[t.Role] = t.Values
	case t.IsGradient && !p.Has(t.ID):
		input := neutral(t.ID, t.Values.Shape())
		input.bind(&p.Values[t.ID], t.Name)
		p.arguments[Operand(t.ID)] = input
	}
}

// neutral returns the input that has the same effect as none: ones for β, and otherwise zeros.
func neutral(id rule.ID, shape []int) Values {
	t := tensor.New[float32](shape...)
	if id == rule.Beta {
		data := t.Data()
		for i := range data {
			data[i] = 1
		}
	}
	return ValuesOf(t)
}
