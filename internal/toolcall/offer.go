package toolcall

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/linattn/linattn/internal/grammar"
)

// These are the limits on the functions of one request. Their schemas also share one [grammar.Budget].
const (
	maxFunctions = 512
	maxNameBytes = 128
)

// A Function is a tool that the model may call.
type Function struct {
	_          struct{}
	Name       string
	Parameters json.RawMessage // a JSON Schema of an object; if it is empty or null, there are none

	// Strict holds the arguments to the whole schema, so that a keyword that cannot be enforced is an error.
	Strict bool
}

// A Choice says which calls an answer must make. The zero value leaves that to the model.
type Choice struct {
	_        struct{}
	Required bool   // at least one call
	Name     string // exactly one call, of this function
	Single   bool   // at most one call

	// Content, if it is not nil, is what an answer without calls must match.
	Content *grammar.Grammar
}

// An Offer is the functions of one request, in a model's form. It is safe for concurrent use.
type Offer struct {
	form      *Form
	functions map[string]*function
	mostCalls int

	// section matches a section of calls, and answer all that follows the thinking. Both are nil if the model is free.
	section, answer *grammar.Grammar

	allowsFreeText bool
	budget         grammar.Budget // what the functions' schemas have spent
}

type function struct {
	name       string
	arguments  *grammar.Arguments
	parameters map[string]*grammar.Parameter
}

// Offer prepares for the answers to a request.
func (f *Form) Offer(functions []Function, choice Choice) (*Offer, error) {
	if len(functions) == 0 || len(functions) > maxFunctions {
		return nil, fmt.Errorf("there must be from 1 to %d functions", maxFunctions)
	}
	o := &Offer{form: f, functions: map[string]*function{}, mostCalls: grammar.Unlimited}
	var callable []*function
	hasStrict := false
	for _, given := range functions {
		function, err := newFunction(given, &o.budget)
		if err == nil && o.functions[given.Name] != nil {
			err = errors.New("it is given twice")
		}
		if err != nil {
			return nil, fmt.Errorf("function %.128q: %w", given.Name, err)
		}
		o.functions[given.Name] = function
		callable = append(callable, function)
		hasStrict = hasStrict || given.Strict
	}

	isNamed := choice.Name != ""
	if isNamed {
		if o.functions[choice.Name] == nil {
			return nil, fmt.Errorf("the chosen function, %.128q, is none of the tools", choice.Name)
		}
		callable = []*function{o.functions[choice.Name]}
	}
	if isNamed || choice.Single {
		o.mostCalls = 1
	}
	mustCall := isNamed || choice.Required
	o.allowsFreeText = !mustCall && choice.Content == nil
	if o.allowsFreeText && !hasStrict && !choice.Single {
		return o, nil
	}

	var err error
	o.section, err = f.sectionGrammar(callable, o.mostCalls)
	switch {
	case err != nil:
		return nil, err
	case mustCall:
		o.answer = o.section
	case o.allowsFreeText:
		o.answer = f.afterFreeText(o.section)
	default:
		o.answer = grammar.Either(o.section, choice.Content)
	}
	return o, nil
}

func newFunction(given Function, budget *grammar.Budget) (*function, error) {
	isForeign := func(r rune) bool { return r >= utf8.RuneSelf || !isNameByte(byte(r)) }
	if given.Name == "" || len(given.Name) > maxNameBytes || strings.ContainsFunc(given.Name, isForeign) {
		return nil, fmt.Errorf("its name must have from 1 to %d of a-z, A-Z, 0-9, '_', '-' and '.'", maxNameBytes)
	}
	schema := given.Parameters
	if len(schema) == 0 || string(schema) == "null" {
		schema = []byte(`{"properties": {}}`)
	}
	arguments, err := grammar.CompileArguments(schema, given.Strict, budget)
	if err != nil {
		return nil, err
	}
	f := &function{name: given.Name, arguments: arguments, parameters: map[string]*grammar.Parameter{}}
	for i, parameter := range arguments.Parameters {
		f.parameters[parameter.Name] = &arguments.Parameters[i]
	}
	return f, nil
}

// Grammar returns what the answer must be held to, after its thinking. It returns nil if the answer is free.
func (o *Offer) Grammar() *grammar.Grammar { return o.answer }

// Bytes returns about how much memory the functions' schemas take.
func (o *Offer) Bytes() int { return o.budget.Bytes() }
