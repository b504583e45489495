package grammar

import (
	"fmt"
	"slices"
	"strings"
)

// Arguments are the values of a function's parameters, which a model writes as one JSON object or one by one.
type Arguments struct {
	_    struct{}
	JSON *Grammar

	// Parameters has the listed properties, in their order. If the schema is a union of objects, it has those of each.
	Parameters []Parameter
	IsUnion    bool
}

// A Parameter is one property of [Arguments].
type Parameter struct {
	_          struct{}
	Name       string
	IsRequired bool
	JSON       *Grammar

	value      union
	notStrings *Grammar // nil if every value is a string
	isLoose    bool
}

// CompileArguments is [Compile] for the objects that meet a schema. Unless isStrict is set, it passes over the
// keywords that it cannot enforce.
func CompileArguments(schemaJSON []byte, isStrict bool, budget *Budget) (*Arguments, error) {
	objects, err := resolve(schemaJSON, objectKind, !isStrict, budget)
	if err != nil {
		return nil, fmt.Errorf("schema: %w", err)
	}
	objects = slices.DeleteFunc(objects, func(s *shape) bool { return s.kinds == 0 })
	w := newWriter()
	arguments := &Arguments{JSON: w.union(objects), IsUnion: len(objects) > 1}
	for _, object := range objects {
		for _, p := range object.properties {
			if p.value.isEmpty() {
				continue
			}
			p.value.spendOnEnums(budget)
			if budget.isSpent() {
				return nil, fmt.Errorf("schema: %w", errTooComplex)
			}
			parameter := Parameter{
				Name:       p.name,
				IsRequired: p.isRequired,
				JSON:       w.union(p.value),
				value:      p.value,
				isLoose:    !isStrict,
			}
			if options := w.options(p.value, allKinds&^stringKind); len(options) > 0 {
				parameter.notStrings = Either(options...)
			}
			arguments.Parameters = append(arguments.Parameters, parameter)
		}
	}
	if err := w.checkRivals(); err != nil {
		return nil, fmt.Errorf("schema: %w", err)
	}
	return arguments, nil
}

// spendOnEnums pays for [Parameter.Bare], which lists an enum again for each parameter that refers to it.
func (u union) spendOnEnums(budget *Budget) {
	for _, s := range u {
		for _, value := range s.enum {
			budget.spend(value.cost())
		}
	}
}

// PythonWords maps the words that templates write for some values, when they do not write JSON, to that JSON.
var PythonWords = map[string]string{"True": "true", "False": "false", "None": "null"}

// Bare matches the parameter's values as they stand between tags. A string has no quotes or escapes, and does not
// contain the closing tag, which must start with "<". Any other value is JSON, or one of [PythonWords].
// Where an array or an object may stand, no string starts like one. Bare returns nil if no value can be written so.
func (p Parameter) Bare(closingTag string) *Grammar {
	var options []*Grammar
	var texts []string
	var brackets string
	if p.value.kinds()&(arrayKind|objectKind) != 0 {
		brackets = "[{"
	}
	canBeBare := func(text string) bool {
		return IsSpellable(text) && !strings.Contains(text, closingTag) && strings.IndexAny(text, brackets) != 0
	}
	if p.notStrings != nil {
		options = append(options, p.notStrings)
		for word, value := range PythonWords {
			if p.notStrings.Matches([]byte(value)) {
				texts = append(texts, word)
			}
		}
	}
	for _, s := range p.value {
		switch {
		case s.kinds&stringKind == 0:
		case s.enum != nil:
			for _, value := range s.enum {
				if value.kind == stringKind && canBeBare(value.text) {
					texts = append(texts, value.text)
				}
			}
		case s.format != nil:
			options = append(options, s.format)
		default:
			if s.length.least == 0 {
				texts = append(texts, "")
			}
			if s.length.most > 0 {
				options = append(options, scan(&bareText{
					least:    int32(s.length.least),
					most:     int32(s.length.most),
					notFirst: brackets,
					closing:  delimiter(closingTag),
				}))
			}
		}
	}
	if len(texts) > 0 {
		options = append(options, Literal(texts...))
	}
	if len(options) == 0 {
		return nil
	}
	return Either(options...)
}

// MeansJSON reports whether a bare text, which is also the JSON of something other than a string, stands for that.
// Otherwise it is a string that only looks like it, as a postal code looks like a number.
func (p Parameter) MeansJSON(text []byte) bool {
	allowed := p.value.kinds()
	switch {
	case allowed&stringKind == 0:
		return true
	case p.notStrings == nil:
		return false
	case p.isLoose && text[0] == '[':
		return allowed&arrayKind != 0
	case p.isLoose && text[0] == '{': // No grammar has held its keys to their order.
		return allowed&objectKind != 0
	}
	return p.notStrings.Matches(text)
}
