// Package toolcall finds the calls of tools in a model's answer, and makes the grammars that force them.
//
// A [Form] is how one model writes calls, which [Learn] finds out by rendering some with its chat template.
// An [Offer] is the functions of one request, and a [Parser] reads one answer to it.
package toolcall

import (
	"slices"
	"strings"

	"github.com/linattn/linattn/internal/grammar"
	"github.com/linattn/linattn/tokenizer"
)

// A Form is the way in which a model writes calls. It is safe for concurrent use.
//
// A section of calls is the opening, the body of each call with between after all but the last, and the closing.
type Form struct {
	opening, between, closing string
	body                      body

	isSingle    bool // whether the template takes only one call in an answer
	isDescribed bool // whether the template only describes the form, and does not write earlier calls
}

// A body is a way of writing one call's name and arguments.
type body interface {
	// read reads a call of one of the functions.
	read(r *reader, functions map[string]*function) (call tokenizer.ToolCall, ok bool)

	// grammar matches the calls of f.
	grammar(f *function) (*grammar.Grammar, error)
}

// trigger returns the tag with which a section starts, or "" if the form has none.
func (f *Form) trigger() string {
	return f.opening[:strings.IndexAny(f.opening, ">]")+1]
}

// pythonTag is a special token that Llama 3 often puts before a call, though its template does not.
const pythonTag = "<|python_tag|>"

// readSection returns no calls if the text is no section.
func (f *Form) readSection(r *reader, functions map[string]*function) []tokenizer.ToolCall {
	if f.opening == "" {
		r.skip(pythonTag)
	}
	var calls []tokenizer.ToolCall
	for before := f.opening; r.skip(before); before = f.between {
		call, ok := f.body.read(r, functions)
		if !ok {
			return nil
		}
		calls = append(calls, call)
		if r.skip(f.closing) {
			return calls
		}
	}
	return nil
}

// sectionGrammar matches a section of up to most calls.
func (f *Form) sectionGrammar(functions []*function, most int) (*grammar.Grammar, error) {
	bodies := make([]*grammar.Grammar, len(functions))
	for i, function := range functions {
		var err error
		bodies[i], err = f.body.grammar(function)
		if err != nil {
			return nil, err
		}
	}
	if f.isSingle {
		most = 1
	}
	call := grammar.Either(bodies...)
	more := grammar.Repeat(grammar.Sequence(grammar.Markup(f.between), call), 0, most-1)
	return grammar.Sequence(grammar.Markup(f.opening), call, more, grammar.Markup(f.closing)), nil
}

// afterFreeText matches any answer in which section follows the trigger, if that comes at all.
func (f *Form) afterFreeText(section *grammar.Grammar) *grammar.Grammar {
	if f.trigger() != "" {
		return grammar.Sequence(grammar.Free(f.trigger()), grammar.Optional(section))
	}
	// With no trigger, only the first character can tell content from a call.
	var others []byte
	for b := range 256 {
		if !strings.ContainsRune("{<"+whiteSpace, rune(b)) {
			others = append(others, byte(b))
		}
	}
	return grammar.Either(section, grammar.Optional(grammar.Run(string(others), 1, 1), grammar.Free("")))
}

// Restate returns messages in which the model will see its earlier calls. A few templates describe the form of a call
// but do not write any, so for those it moves the calls into the content. It leaves its argument as it is.
func (f *Form) Restate(messages []tokenizer.Message) []tokenizer.Message {
	if !f.isDescribed {
		return messages
	}
	messages = slices.Clone(messages)
	for i, message := range messages {
		if len(message.ToolCalls) == 0 {
			continue
		}
		var bodies []string
		for _, call := range message.ToolCalls {
			bodies = append(bodies, describedBody.write(call.Function))
		}
		messages[i].Content += f.opening + strings.Join(bodies, f.between) + f.closing
		messages[i].ToolCalls = nil
	}
	return messages
}
