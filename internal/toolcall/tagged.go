package toolcall

import (
	"fmt"
	"slices"
	"strings"

	"github.com/linattn/linattn/internal/grammar"
	"github.com/linattn/linattn/tokenizer"
)

// A taggedBody is a name, and then each argument with markup of its own:
//
//	f>\n<parameter=x>\n1\n</parameter>   in Qwen3.5's XML, after an opening that ends with <function=
//	f(x=1, y="a"                         in OLMo's form, before a closing that starts with )
type taggedBody struct {
	afterName, beforeKey, afterKey, afterValue, separator string

	// closingTag is the tag in afterValue. If there is one, strings stand bare. Otherwise every value is JSON.
	closingTag string

	afterBody []string // the markup that may follow the last argument
	keyStops  string   // the bytes that no key can hold
}

func (b *taggedBody) read(r *reader, functions map[string]*function) (tokenizer.ToolCall, bool) {
	f := r.function(functions)
	if f == nil || !r.skip(b.afterName) {
		return tokenizer.ToolCall{}, false
	}
	arguments := []byte("{")
	for separator := ""; !b.seesEnd(r); separator = b.separator {
		if !r.skip(separator + b.beforeKey) {
			return tokenizer.ToolCall{}, false
		}
		r.skipSpace()
		key := string(r.until(func(c byte) bool { return strings.IndexByte(b.keyStops, c) >= 0 }))
		if !r.skip(b.afterKey) {
			return tokenizer.ToolCall{}, false
		}
		value, ok := b.readValue(r, f.parameters[key])
		if !ok {
			return tokenizer.ToolCall{}, false
		}
		if len(arguments) > 1 {
			arguments = append(arguments, ", "...)
		}
		arguments = fmt.Appendf(arguments, "%s: %s", quote(key), value)
	}
	return newCall(f.name, append(arguments, '}')), true
}

func (b *taggedBody) seesEnd(r *reader) bool {
	return slices.ContainsFunc(b.afterBody, r.sees)
}

// closesValue reports whether the closing tag that has just been read is followed by what may follow a value.
// Any other is a part of the value.
func (b *taggedBody) closesValue(r *reader) bool {
	return r.sees(b.separator+b.beforeKey) || b.seesEnd(r)
}

// readValue reads a value and the markup after it, and returns it as JSON. The parameter is nil if it is unknown.
func (b *taggedBody) readValue(r *reader, parameter *grammar.Parameter) ([]byte, bool) {
	if b.closingTag == "" {
		return r.value()
	}
	meansJSON := func(value []byte) bool { return parameter == nil || parameter.MeansJSON(value) }

	// JSON is tried first, since its own strings may hold the closing tag.
	start := r.at
	value, isJSON := r.value()
	if isJSON && value[0] != '"' && meansJSON(value) && r.skip(b.closingTag) && b.closesValue(r) {
		return value, true
	}
	r.at = start
	for r.skipPast(b.closingTag) {
		if !b.closesValue(r) {
			continue
		}
		text := b.withoutPadding(string(r.text[start : r.at-len(b.closingTag)]))
		if word, isWord := grammar.PythonWords[text]; isWord && meansJSON([]byte(word)) {
			return []byte(word), true
		}
		return quote(text), true
	}
	return nil, false
}

// withoutPadding removes the white space that the template puts around every value, and no more.
func (b *taggedBody) withoutPadding(text string) string {
	before := b.afterKey[len(strings.TrimRight(b.afterKey, whiteSpace)):]
	after := strings.TrimSuffix(b.afterValue, b.closingTag)
	return strings.TrimSuffix(strings.TrimPrefix(text, before), after)
}

func (b *taggedBody) grammar(f *function) (*grammar.Grammar, error) {
	if f.arguments.IsUnion {
		return nil, fmt.Errorf("function %q: this model's calls cannot be held to a union of objects", f.name)
	}
	var members []grammar.Member
	for _, p := range f.arguments.Parameters {
		value := p.JSON
		if b.closingTag != "" {
			value = p.Bare(b.closingTag)
		}
		if value == nil || !b.canWriteKey(p.Name) {
			return nil, fmt.Errorf("function %q: this model's calls cannot hold the parameter %.100q", f.name, p.Name)
		}
		key := grammar.Sequence(grammar.Markup(b.beforeKey), grammar.Literal(p.Name), grammar.Markup(b.afterKey))
		member := grammar.Sequence(key, value, grammar.Markup(b.afterValue))
		members = append(members, grammar.Member{Grammar: member, IsRequired: p.IsRequired})
	}
	nothing := grammar.Sequence()
	arguments := grammar.List(members, grammar.Markup(b.separator), nothing, nothing)
	return grammar.Sequence(grammar.Literal(f.name), grammar.Markup(b.afterName), arguments), nil
}

func (b *taggedBody) canWriteKey(key string) bool {
	return key != "" && !isSpace(key[0]) && !strings.ContainsAny(key, b.keyStops) && grammar.IsSpellable(key)
}
