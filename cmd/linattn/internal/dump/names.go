package dump

import (
	"errors"
	"slices"
	"strings"

	"github.com/linattn/linattn/internal/check/rules"
	"github.com/linattn/linattn/internal/rule"
)

// These are the names of the arguments that no rule declares as an operand.
const (
	offsetsName    = "cu_seqlens"
	keyOffsetsName = "cu_seqlens_k"
	scaleName      = "scale"
)

// synonyms has the pairs of names that mean the same. So do the names of their gradients.
var synonyms = map[string]string{
	"h0":      "initial_state",
	"ht":      "final_state",
	"gk":      "g",
	"gamma":   "g_gamma",
	"offsets": offsetsName,
}

// canonical returns the same string for two names that mean the same.
func canonical(name string) string {
	if long, ok := synonyms[name]; ok {
		return long
	}
	if operand, isGradient := strings.CutPrefix(name, "d"); isGradient && synonyms[operand] != "" {
		return "d" + synonyms[operand]
	}
	return name
}

// A Field is one of the tensors that a rule's dumps can have.
type Field struct {
	Role
	Name string
	Axes []*rule.Axis

	part *statePart // nil unless the field is only a part of a state
}

// Fields lists the tensors that a rule's dumps can have: first the operands in the order of their
// IDs, and then the gradients at them.
func Fields(r *rule.Rule) []Field {
	var operands, gradients []Field
	for id, d := range r.All() {
		whole := Field{Role: Operand(id), Name: d.DumpName, Axes: d.Axes}
		if whole.IsState() {
			operands = append(operands, stateFields(r, whole)...)
		} else {
			operands = append(operands, whole)
		}
	}
	for _, field := range operands {
		field.Role = Gradient(field.ID)
		field.Name = "d" + field.Name
		gradients = append(gradients, field)
	}
	return slices.Concat(operands, gradients)
}

// fieldNamed returns the rule's field that a name in a file stands for.
func fieldNamed(r *rule.Rule, name string) (Field, bool) {
	for _, field := range Fields(r) {
		if canonical(field.Name) == canonical(name) {
			return field, true
		}
	}
	return Field{}, false
}

// DefaultRule is the rule of a file whose names imply no other.
var DefaultRule = rules.GLA

// impliedRule returns the rule that the file's names imply.
//
// No rule may be added to these. A dump that passes can have other tensors under any name, and it
// must not start to fail because a new rule gives one of those names a meaning.
func (f *File) impliedRule() (*rule.Rule, error) {
	delta, dplr := f.hasInputOf(rules.Delta), f.hasInputOf(rules.DPLR)
	switch {
	case delta && dplr:
		return nil, errors.New("the file has the delta rule's beta and DPLR's a or b; choose with -rule")
	case delta:
		return rules.Delta, nil
	case dplr:
		return rules.DPLR, nil
	}
	return DefaultRule, nil
}

// hasInputOf reports whether the file has an input that r takes and the default rule does not.
// Such names are short, so a tensor with too few axes to be that input is taken for something else.
func (f *File) hasInputOf(r *rule.Rule) bool {
	for id, d := range r.All() {
		entry := f.content.Tensors[d.DumpName]
		if !DefaultRule.Has(id) && isFloat(entry) && len(entry.Shape) >= len(d.Axes) {
			return true
		}
	}
	return false
}
