package toolcall

import (
	"bytes"
	"encoding/json"
	"fmt"

	"github.com/linattn/linattn/internal/grammar"
	"github.com/linattn/linattn/tokenizer"
)

func newCall(name string, arguments []byte) tokenizer.ToolCall {
	return tokenizer.ToolCall{Type: "function", Function: tokenizer.FunctionCall{Name: name, Arguments: arguments}}
}

// quote returns text as a JSON string. Unlike json.Marshal, it leaves "<" and its like as they are.
func quote(text string) []byte {
	var quoted bytes.Buffer
	encoder := json.NewEncoder(&quoted)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(text) // Every string can be encoded, and a Buffer takes every write.
	return bytes.TrimSpace(quoted.Bytes())
}

// An objectBody is one JSON object, such as {"name": "f", "arguments": {"x": 1}}.
type objectBody struct{ nameKey, argumentsKey string }

func (b objectBody) read(r *reader, functions map[string]*function) (tokenizer.ToolCall, bool) {
	object, ok := r.object()
	var fields map[string]json.RawMessage
	var name string
	if !ok || json.Unmarshal(object, &fields) != nil || json.Unmarshal(fields[b.nameKey], &name) != nil {
		return tokenizer.ToolCall{}, false
	}
	arguments := unquoted(fields[b.argumentsKey])
	isObject := json.Valid(arguments) && arguments[0] == '{'

	// Any other key may hold what the model meant as an argument, which must not be lost.
	if string(fields["type"]) == `"function"` {
		delete(fields, "type")
	}
	delete(fields, b.nameKey)
	delete(fields, b.argumentsKey)
	return newCall(name, arguments), functions[name] != nil && isObject && len(fields) == 0
}

// unquoted takes arguments out of a JSON string, in which OpenAI's API and some models put them.
// No arguments at all become an empty object.
func unquoted(arguments []byte) []byte {
	var text string // It stays empty for null.
	if json.Unmarshal(arguments, &text) == nil {
		arguments = bytes.TrimSpace([]byte(text))
	}
	if len(arguments) == 0 {
		return []byte("{}")
	}
	return arguments
}

// head returns all that comes before the arguments.
func (b objectBody) head(name string) string {
	return fmt.Sprintf(`{"%s": %s, "%s": `, b.nameKey, quote(name), b.argumentsKey)
}

func (b objectBody) write(call tokenizer.FunctionCall) string {
	return b.head(call.Name) + string(unquoted(call.Arguments)) + "}"
}

func (b objectBody) grammar(f *function) (*grammar.Grammar, error) {
	return grammar.Sequence(grammar.Literal(b.head(f.name)), f.arguments.JSON, grammar.Literal("}")), nil
}

// A namedBody is a name, some markup and a JSON object. Kimi numbers its calls, as in functions.f:0, and expects to
// see that again as the call's id.
type namedBody struct {
	isNumbered      bool
	idPrefix        string // what the opening has of the id
	beforeArguments string
}

// maxNumberDigits is the most digits that a grammar gives the number of a call.
const maxNumberDigits = 6

func (b namedBody) read(r *reader, functions map[string]*function) (tokenizer.ToolCall, bool) {
	f := r.function(functions)
	if f == nil {
		return tokenizer.ToolCall{}, false
	}
	call := newCall(f.name, nil)
	if b.isNumbered && r.skipByte(':') {
		number := r.until(func(b byte) bool { return !isDigit(b) })
		call.ID = b.idPrefix + f.name + ":" + string(number)
	}
	ok := r.skip(b.beforeArguments)
	if ok {
		call.Function.Arguments, ok = r.object()
	}
	return call, ok
}

func (b namedBody) grammar(f *function) (*grammar.Grammar, error) {
	name := grammar.Literal(f.name)
	if b.isNumbered {
		name = grammar.Sequence(grammar.Literal(f.name+":"), grammar.Run("0123456789", 1, maxNumberDigits))
	}
	return grammar.Sequence(name, grammar.Markup(b.beforeArguments), f.arguments.JSON), nil
}
