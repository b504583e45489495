package dump

import (
	"fmt"
	"slices"

	"github.com/linattn/linattn/internal/operand"
	"github.com/linattn/linattn/internal/rule"
	"github.com/linattn/linattn/tensor"
)

// A statePart is a tensor that holds a rule's state in dumps, or some of its columns.
type statePart struct {
	initial, final string // its names

	// columns counts the state's columns that it holds, or is nil for all of them. They come after
	// those that the axis after counts, if that is not nil.
	columns, after *rule.Axis
	transposed     bool
}

// stateParts has the rules whose states flash-linear-attention saves in a way of its own.
var stateParts = map[string][]statePart{
	"oja": {{initial: "h0", final: "ht"}},
	"gsa": {
		{initial: "hk0", final: "hkt", columns: rule.KeyWidth, transposed: true},
		{initial: "hv0", final: "hvt", columns: rule.ValueWidth, after: rule.KeyWidth},
	},
	// Each implementation keeps ABC's normalisers in a form of its own, or drops them, so two
	// states cannot be compared.
	"abc": {},
}

// HoldsStates reports whether a rule's dumps can have its initial and final states.
func HoldsStates(r *rule.Rule) bool {
	return slices.ContainsFunc(Fields(r), Field.IsState)
}

// stateFields returns the fields that hold the initial or the final state, given the field that
// would hold the whole of it as the rule declares it.
func stateFields(r *rule.Rule, whole Field) []Field {
	parts, ok := stateParts[r.Name]
	if !ok {
		return []Field{whole}
	}
	var fields []Field
	for _, part := range parts {
		field := whole
		field.Name = part.initial
		if whole.ID == rule.FinalState {
			field.Name = part.final
		}
		if part.columns != nil {
			rows := whole.Axes[2]
			field.part = &part
			field.Axes = rule.PerState(rows, part.columns)
			if part.transposed {
				field.Axes = rule.PerState(part.columns, rows)
			}
		}
		fields = append(fields, field)
	}
	return fields
}

// Select returns what a field holds of the whole tensor that has its role. It copies nothing.
func (p *Problem) Select(field Field, whole Values) Values {
	part := field.part
	if part == nil {
		return whole
	}
	first := 0
	if part.after != nil {
		first = part.after.Length(&p.Problem)
	}
	columns := whole.Slice(3, first, first+part.columns.Length(&p.Problem))
	if part.transposed {
		return columns.permute(0, 1, 3, 2)
	}
	return columns
}

// joinStateParts checks the shapes of the tensors that are parts of a state, and puts together the
// states that are arguments. A part that the file lacks is zeros.
func (p *Problem) joinStateParts() error {
	for _, t := range p.Tensors {
		if t.part == nil {
			continue
		}
		if err := p.checkPart(t); err != nil {
			return err
		}
		if t.Role == Operand(rule.FinalState) {
			continue
		}
		// A gradient at the initial state implies that there is one.
		role := t.Role
		if t.ID == rule.State {
			role = Operand(rule.State)
		}
		if p.arguments[role] == nil {
			p.arguments[role] = ValuesOf(tensor.New[float64](p.Shape(t.ID)...))
		}
		if !t.IsResult() {
			copyState(as[float64](p.Select(t.Field, p.arguments[role])), t.Values.Wide())
		}
	}
	return nil
}

func (p *Problem) checkPart(t Tensor) error {
	var shape []int
	var names []string
	for _, axis := range t.Axes {
		shape = append(shape, axis.Length(&p.Problem))
		names = append(names, axis.Name)
	}
	var o operand.Operand
	t.Values.bind(&o, t.Name)
	return o.Allow(fmt.Sprint(names), shape...)
}

// copyState copies between two tensors of four axes, with any strides.
func copyState(dst, src *tensor.Tensor[float64]) {
	for n := range dst.Dim(0) {
		for head := range dst.Dim(1) {
			for i := range dst.Dim(2) {
				for j := range dst.Dim(3) {
					dst.Set(src.At(n, head, i, j), n, head, i, j)
				}
			}
		}
	}
}
