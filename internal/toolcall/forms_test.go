package toolcall

import (
	"encoding/json"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/stretchr/testify/require"

	"github.com/linattn/linattn/internal/grammar"
	"github.com/linattn/linattn/internal/test/tokentest"
	"github.com/linattn/linattn/tokenizer"
)

// templateWith returns a template that writes calls in a form. It has the function of each call as f.
func templateWith(opening, call, between, closing string) string {
	quoted := func(text string) string { return "{{ " + string(quote(text)) + " }}" }
	return `{{ tools | tojson }}{% for m in messages %}<|start|>{{ m.role + "\n" }}` +
		`{% if loop.last and m.role == "assistant" %}{{ "<think>\n\n</think>\n\n" }}{% endif %}{{ m.content }}` +
		`{% if m.tool_calls %}` + quoted(opening) + `{% for c in m.tool_calls %}{% set f = c.function %}` + call +
		`{% if not loop.last %}` + quoted(between) + `{% endif %}{% endfor %}` + quoted(closing) + `{% endif %}` +
		`{{ eos_token + "\n" }}{% endfor %}{% if add_generation_prompt %}<|start|>{{ "assistant\n" }}{% endif %}`
}

const (
	eachArgument = `{% for k, v in f.arguments | items %}`
	asObject     = `{"name": "{{ f.name }}", "arguments": {{ f.arguments | tojson }}}`
)

// templates has the markup of the families' forms.
var templates = map[string]string{
	"hermes": templateWith("<tool_call>\n", asObject, "\n</tool_call>\n<tool_call>\n", "\n</tool_call>"),
	"qwen3.5": templateWith("<tool_call>\n", `<function={{ f.name }}{{ ">\n" }}`+eachArgument+
		`<parameter={{ k }}{{ ">\n" }}{{ v | tojson if v is mapping or v is sequence and v is not string else v }}`+
		`{{ "\n</parameter>\n" }}{% endfor %}</function>`, "\n</tool_call>\n<tool_call>\n", "\n</tool_call>"),
	"nemotron 2": templateWith("<TOOLCALL>[", asObject, ", ", "]</TOOLCALL>"),
	"minimax m1": templateWith("<tool_calls>\n", asObject, "\n", "\n</tool_calls>"),
	"minimax m2": templateWith("<minimax:tool_call>\n", `<invoke name="{{ f.name }}{{ '">\n' }}`+eachArgument+
		`<parameter name="{{ k }}">{{ v if v is string else v | tojson }}{{ "</parameter>\n" }}{% endfor %}</invoke>`,
		"\n", "\n</minimax:tool_call>"),
	"kimi": templateWith("<|tool_calls_section_begin|>", `<|tool_call_begin|>{{ c.id }}<|tool_call_argument_begin|>`+
		`{{ f.arguments | tojson }}<|tool_call_end|>`, "", "<|tool_calls_section_end|>"),
	"olmo": templateWith("<function_calls>", `{{ f.name }}(`+eachArgument+
		`{{ k }}={{ v | tojson }}{{ "" if loop.last else ", " }}{% endfor %})`, "\n", "</function_calls>"),
	"llama": templateWith("", `{% if loop.length > 1 %}{{ raise_exception("Only one.") }}{% endif %}`+
		strings.Replace(asObject, `"arguments"`, `"parameters"`, 1), "", ""),
	"granite 3": `{{ tools | tojson }} Write <|tool_call|> followed by a JSON list.` +
		`{% for m in messages %}{{ m.content + eos_token }}{% endfor %}`,
	"falcon h1": `{{ tools | tojson }}{{ "<tool_call>\n{'arguments': <args-dict>, 'name': <function-name>}\n" }}` +
		`</tool_call>{% for m in messages %}{{ m.content + eos_token }}{% endfor %}`,
}

var specialTokens = []string{
	"<|start|>", "<tool_call>", "</tool_call>", "<|tool_call|>", "<|tool_calls_section_begin|>", "<|tool_call_begin|>",
	"<|tool_call_argument_begin|>", "<|tool_call_end|>", "<|tool_calls_section_end|>",
}

// A model is a tokenizer and what has been learned from it.
type model struct {
	*tokenizer.Tokenizer
	size       int
	vocabulary *grammar.Vocabulary
	form       *Form
}

func newModel(t *testing.T, template string, specials ...string) (m model, err error) {
	tokens := []string{`"}`, `}}`, `",`, "</", "\n</parameter>", "</parameter>", ">\n", "True", "None", "null", "é", " a", "12"}
	m.Tokenizer, m.size = tokentest.New(t, template, tokens, specials)
	m.vocabulary, err = grammar.NewVocabulary(m.Tokenizer, m.size, m.EndTokens())
	require.NoError(t, err)
	m.form, err = Learn(m.Tokenizer)
	return m, err
}

func modelOf(t *testing.T, name string) model {
	m, err := newModel(t, templates[name], specialTokens...)
	require.NoError(t, err, name)
	return m
}

const orderSchema = `{"type": "object", "required": ["item", "count"], "additionalProperties": false, "properties": {
	"item": {"type": "string", "maxLength": 12},
	"count": {"type": "integer", "minimum": 1, "maximum": 12},
	"gift": {"type": "boolean"},
	"note": {"type": ["string", "null"]},
	"size": {"anyOf": [{"enum": ["S", "1", ""]}, {"type": "integer", "minimum": 30}]},
	"code": {"type": ["string", "integer"], "minLength": 1, "maxLength": 2, "minimum": 100},
	"to": {"$ref": "#/$defs/place"},
	"tags": {"type": "array", "items": {"type": "string"}, "maxItems": 2}},
	"$defs": {"place": {"type": "object", "properties": {"zip": {"type": "string"}}}}}`

func (m model) offer(t *testing.T, isStrict bool, choice Choice) *Offer {
	functions := []Function{{Name: "order", Parameters: []byte(orderSchema), Strict: isStrict}, {Name: "order.list"}}
	offer, err := m.form.Offer(functions, choice)
	require.NoError(t, err)
	return offer
}

// babble returns a random text that a grammar allows.
func (m model) babble(t *testing.T, rng *rand.Rand, g *grammar.Grammar) string {
	matcher := m.vocabulary.Start(g)
	var text []byte
	for range 10_000 {
		logits := make([]float32, m.size)
		matcher.Mask(logits)
		var allowed []int
		for id, logit := range logits {
			if !math.IsInf(float64(logit), -1) {
				allowed = append(allowed, id)
			}
		}
		require.NotEmpty(t, allowed, "a dead end after %q", text)
		id := allowed[rng.IntN(len(allowed))]
		if last := allowed[max(0, len(allowed)-12):]; rng.IntN(4) == 0 {
			id = last[rng.IntN(len(last))] // The longer tokens end strings sooner.
		}
		if slices.Contains(m.EndTokens(), id) {
			return string(text)
		}
		matcher, _ = matcher.Next(id)
		text = append(text, m.TokenBytes(id)...)
	}
	t.Fatalf("no end after %q", text)
	return ""
}

// checkForcedCalls checks that whatever the grammar allows is read as calls whose arguments meet the schema.
func (m model) checkForcedCalls(t *testing.T, count int) {
	document, err := jsonschema.UnmarshalJSON(strings.NewReader(orderSchema))
	require.NoError(t, err)
	compiler := jsonschema.NewCompiler()
	require.NoError(t, compiler.AddResource("urn:test", document))
	validator := compiler.MustCompile("urn:test")

	rng := rand.New(rand.NewPCG(1, 2))
	for _, choice := range []Choice{{Required: true}, {Required: true, Single: true}, {Name: "order"}} {
		offer := m.offer(t, true, choice)
		for range count {
			text := m.babble(t, rng, offer.Grammar())
			answer := parse(t, offer, "", text)
			require.Empty(t, answer.Content)
			require.NotEmpty(t, answer.Calls)
			if choice.Single || choice.Name != "" {
				require.Len(t, answer.Calls, 1)
			}
			for _, call := range answer.Calls {
				if call.Function.Name == "order.list" && choice.Name == "" {
					require.JSONEq(t, "{}", string(call.Function.Arguments))
					continue
				}
				require.Equal(t, "order", call.Function.Name)
				value, err := jsonschema.UnmarshalJSON(strings.NewReader(string(call.Function.Arguments)))
				require.NoError(t, err)
				require.NoError(t, validator.Validate(value), "%q", text)
			}
		}
	}
}

func TestForcedCallsAreReadBack(t *testing.T) {
	for name := range templates {
		t.Run(name, func(t *testing.T) { modelOf(t, name).checkForcedCalls(t, 5) })
	}
}

// allows reports whether a model may write a text and end, with the special tokens that the text spells.
func (m model) allows(g *grammar.Grammar, text string) bool {
	matcher := m.vocabulary.Start(g)
	for _, id := range m.Encode(text + tokentest.End) {
		logits := make([]float32, m.size)
		matcher.Mask(logits)
		if logits[id] != 0 {
			return false
		}
		matcher, _ = matcher.Next(id)
	}
	return true
}

func TestWhatATemplateWritesIsReadAndAllowed(t *testing.T) {
	const arguments = `{"item": " <b>\"é\"\n\n", "count": 2, "gift": false, "note": null, "size": "1", ` +
		`"to": {"zip": "</parameter>"}, "tags": ["a"]}`
	for name := range templates {
		t.Run(name, func(t *testing.T) {
			m := modelOf(t, name)
			calls := []tokenizer.ToolCall{newCall("order", []byte(arguments)), newCall("order.list", []byte("{}"))}
			if name == "kimi" {
				calls[0].ID = "functions.order:7"
				calls[1].ID = "functions.order.list:8"
			}
			if name == "llama" {
				calls = calls[:1]
			}
			chat := m.form.Restate([]tokenizer.Message{{Role: "assistant", Content: "HERE", ToolCalls: calls}})
			ids, err := m.EncodeChat(chat, tokenizer.ChatOptions{NoGenerationPrompt: true})
			require.NoError(t, err)
			text, err := m.Decode(ids)
			require.NoError(t, err)
			text, _, _ = strings.Cut(afterLast(text, "HERE"), tokentest.End)

			for _, isStrict := range []bool{false, true} {
				require.Equal(t, Part{Calls: calls}, parse(t, m.offer(t, isStrict, Choice{}), "", text))
				require.True(t, m.allows(m.offer(t, isStrict, Choice{Required: true}).Grammar(), text), text)
			}
		})
	}
}

func TestTemplatesThatTakeNoTools(t *testing.T) {
	const plain = `{% for m in messages %}{{ m.content + eos_token }}{% endfor %}`
	for template, want := range map[string]string{
		"":                             "no chat template",
		plain:                          "ignores them",
		"{{ tools | tojson }}" + plain: "does not show how to call one",
		`{{ raise_exception("No.") }}`: "No.",

		// The first has Python's literals, and the second loses the white space of values.
		templateWith("<c>", `{{ f.name }}({{ f.arguments }})`, ",", "</c>"):          "not supported",
		strings.Replace(templates["minimax m2"], "v if v is", "v | trim if v is", 1): "not supported",
	} {
		_, err := newModel(t, template)
		require.ErrorContains(t, err, want)
	}
}

func TestChoices(t *testing.T) {
	const (
		list = "<tool_call>\n" + `{"name": "order.list", "arguments": {}}` + "\n</tool_call>"
		bad  = "<tool_call>\n" + `{"name": "order", "arguments": {"item": "a", "count": 0}}` + "\n</tool_call>"
	)
	m := modelOf(t, "hermes")
	number, err := grammar.Compile([]byte(`{"type": "number"}`))
	require.NoError(t, err)
	require.Nil(t, m.offer(t, false, Choice{}).Grammar())

	texts := []string{"", "Yes.", "12", list, "Yes.\n" + list, list + "\n" + list, bad, "Yes.\n" + bad}
	for _, c := range []struct {
		choice Choice
		allows string // has a y for each of the texts that it allows
	}{
		{choice: Choice{}, allows: "yyyyyy--"},
		{choice: Choice{Single: true}, allows: "yyyyy---"},
		{choice: Choice{Required: true}, allows: "---y-y--"},
		{choice: Choice{Name: "order.list"}, allows: "---y----"},
		{choice: Choice{Name: "order"}, allows: "--------"},
		{choice: Choice{Content: number}, allows: "--yy-y--"},
	} {
		g := m.offer(t, true, c.choice).Grammar()
		for i, text := range texts {
			require.Equal(t, c.allows[i] == 'y', m.allows(g, text), "%q for %+v", text, c.choice)
		}
	}

	llama := modelOf(t, "llama")
	g := llama.offer(t, true, Choice{}).Grammar()
	require.True(t, llama.allows(g, `Write {"name": "x"}.`))
	require.True(t, llama.allows(g, `{"name": "order.list", "parameters": {}}`))
	require.False(t, llama.allows(g, `{"name": "order", "parameters": {}}`))
}

func TestBadOffers(t *testing.T) {
	form := modelOf(t, "qwen3.5").form
	withSchema := func(schema string, isStrict bool) []Function {
		return []Function{{Name: "f", Parameters: json.RawMessage(schema), Strict: isStrict}}
	}
	const hasPattern = `{"properties": {"a": {"type": "string", "pattern": "x"}}}`
	wide := `{"properties": {"a": {"const": "` + strings.Repeat("x", 500_000) + `"}}}`
	var many []Function
	for _, name := range strings.Split("abcdef", "") {
		many = append(many, Function{Name: name, Parameters: []byte(wide)})
	}
	for want, functions := range map[string][]Function{
		"from 1 to 512 functions":                         make([]Function, 513),
		`"a b": its name must`:                            {{Name: "a b"}},
		`"f": it is given twice`:                          {{Name: "f"}, {Name: "f"}},
		`"f", is none of the tools`:                       {{Name: "g"}},
		`"f": schema: "pattern" at "#/properties/a" is a`: withSchema(hasPattern, true),
		"no value meets it":                               withSchema(`{"type": "string"}`, false),
		`cannot hold the parameter "a>"`:                  withSchema(`{"required": ["a>"]}`, false),
		"a union of objects":                              withSchema(`{"anyOf": [{"required": ["a"]}, {"required": ["b"]}]}`, false),
		"past the limit":                                  many,
	} {
		_, err := form.Offer(functions, Choice{Name: "f"})
		require.ErrorContains(t, err, want)
	}
	_, err := form.Offer(withSchema(hasPattern, false), Choice{Name: "f"})
	require.NoError(t, err, "only a strict function needs every keyword enforced")
}
