package toolcall

import (
	"math/rand/v2"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/linattn/linattn/tokenizer"
)

// parseInPieces gives a parser an answer in pieces of so many bytes, and joins the results.
func parseInPieces(offer *Offer, thinking, content string, length int) Part {
	parser := offer.NewParser()
	var whole Part
	var thought, said strings.Builder
	join := func(part Part) {
		thought.WriteString(part.Thinking)
		said.WriteString(part.Content)
		whole.Calls = append(whole.Calls, part.Calls...)
	}
	for i := 0; i < len(thinking); i += length {
		join(parser.Add(tokenizer.AnswerText{Thinking: thinking[i:min(i+length, len(thinking))]}))
	}
	for i := 0; i < len(content); i += length {
		join(parser.Add(tokenizer.AnswerText{Content: content[i:min(i+length, len(content))]}))
	}
	join(parser.Flush())
	whole.Thinking = thought.String()
	whole.Content = said.String()
	return whole
}

// parse also checks that the result is the same however the answer is cut.
func parse(t *testing.T, offer *Offer, thinking, content string) Part {
	whole := offer.NewParser().take(tokenizer.AnswerText{Thinking: thinking, Content: content}, true)
	for _, length := range []int{1, 2, 7, 1000} {
		require.Equal(t, whole, parseInPieces(offer, thinking, content, length), "%q in pieces of %d", content, length)
	}
	return whole
}

func orders(arguments ...string) (calls []tokenizer.ToolCall) {
	for _, object := range arguments {
		calls = append(calls, newCall("order", []byte(object)))
	}
	return calls
}

func hermes(arguments string) string {
	return "<tool_call>\n" + `{"name": "order", "arguments": ` + arguments + "}\n</tool_call>"
}

func xml(key, value string) string {
	return "<tool_call>\n<function=order>\n<parameter=" + key + ">\n" + value + "\n</parameter>\n</function>\n</tool_call>"
}

func TestArgumentsInXMLKeepTheirTypesAndWhiteSpace(t *testing.T) {
	offer := modelOf(t, "qwen3.5").offer(t, false, Choice{})
	for _, c := range []struct{ key, text, want string }{
		{"item", "12", `"12"`},
		{"item", "true", `"true"`},
		{"item", "None", `"None"`},
		{"item", `{"a": 1}`, `"{\"a\": 1}"`},
		{"item", `"quoted"`, `"\"quoted\""`},
		{"item", "\n    if a < b:\r\n\t\tgo()  \n\n", `"\n    if a < b:\r\n\t\tgo()  \n\n"`},
		{"item", "", `""`},
		{"item", "a </parameter> b </tool_call>", `"a </parameter> b </tool_call>"`},
		{"count", "12345678901234567890123", `12345678901234567890123`},
		{"count", " 2 ", `2`},
		{"count", "two", `"two"`},
		{"gift", "True", `true`},
		{"gift", "false", `false`},
		{"note", "None", `null`},
		{"note", "1", `"1"`},
		{"size", "1", `"1"`},
		{"size", "30", `30`},
		{"to", "{\n  \"zip\": \"</parameter></function></tool_call>\"\n}", "{\n  \"zip\": \"</parameter></function></tool_call>\"\n}"},
		{"tags", `["a"]`, `["a"]`},
		{"unknown", "1.50", `1.50`},
		{"unknown", "007", `"007"`},
	} {
		want := Part{Calls: orders(`{"` + c.key + `": ` + c.want + `}`)}
		require.Equal(t, want, parse(t, offer, "", xml(c.key, c.text)))
	}
}

func TestCallsAmongContent(t *testing.T) {
	offer := modelOf(t, "hermes").offer(t, false, Choice{})
	one, two := `{"item": "</tool_call>"}`, `{"count":2}`
	for text, want := range map[string]Part{
		"I will.\n\n" + hermes(one) + "\n" + hermes(two) + "\n": {Content: "I will.", Calls: orders(one, two)},
		"A\n" + hermes(one) + " B\n":                            {Content: "A\n B\n", Calls: orders(one)},
		"Write <tool_call> so: " + hermes(one):                  {Content: "Write <tool_call> so:", Calls: orders(one)},
		hermes(one) + "\n" + hermes(two)[:40]:                   {Content: "\n" + hermes(two)[:40], Calls: orders(one)},
		hermes(`{"a" 1}`) + hermes(two):                         {Content: hermes(`{"a" 1}`), Calls: orders(two)},
		hermes(`"{\"count\":2}"`):                               {Calls: orders(two)},

		`<tool_call>{"arguments":{"count":2},"name":"order"}</tool_call>`: {Calls: orders(two)},
		`<tool_call> {"name": "order"} </tool_call>`:                      {Calls: orders("{}")},
	} {
		require.Equal(t, want, parse(t, offer, "", text))
	}
}

func TestWhatIsNoCallStaysText(t *testing.T) {
	for name, texts := range map[string][]string{
		"hermes": {
			" \n", "a <tool_", hermes("[1]"), hermes(`"x"`), strings.Replace(hermes("{}"), "order", "rm", 1),
			`<tool_call>{"name": "order", "item": "a"}</tool_call>`,
		},
		"qwen3.5":    {strings.Replace(xml("a", "b"), "order", "rm", 1), strings.Replace(xml("a", "b"), "</parameter>", "", 1)},
		"nemotron 2": {`<TOOLCALL>[{"name": "order", "arguments": {}}, {"name": "rm"}]</TOOLCALL>`},
		"llama":      {`{"name": "Ann"}`, `Write {"name": "order", "parameters": {}}`, "<|python_tag|>print(1)"},
		"olmo":       {`<function_calls>order(item='a')</function_calls>`},
	} {
		offer := modelOf(t, name).offer(t, false, Choice{})
		for _, text := range texts {
			require.Equal(t, Part{Thinking: text, Content: text}, parse(t, offer, text, text))
		}
	}

	for name, call := range map[string]string{"hermes": hermes(`{"a": [1]}`), "qwen3.5": xml("count", "1")} {
		offer := modelOf(t, name).offer(t, false, Choice{})
		for length := range len(call) {
			require.Equal(t, Part{Content: call[:length]}, parse(t, offer, "", call[:length]))
		}
	}
}

func TestLlamaMayTagItsCall(t *testing.T) {
	offer := modelOf(t, "llama").offer(t, false, Choice{})
	const text = `<|python_tag|>{"type": "function", "name": "order", "parameters": {}}`
	require.Equal(t, Part{Calls: orders("{}")}, parse(t, offer, "", text))
}

func TestACallInsideTheThinkingIsNotLost(t *testing.T) {
	m := modelOf(t, "hermes")
	const a, b = `{"item": "a", "count": 1}`, `{"item": "b", "count": 1}`
	free, strict := m.offer(t, false, Choice{}), m.offer(t, true, Choice{})
	single, required := m.offer(t, false, Choice{Single: true}), m.offer(t, false, Choice{Required: true})
	for name, c := range map[string]struct {
		offer             *Offer
		thinking, content string
		want              Part
	}{
		"never closed":   {free, "So:\n" + hermes(a) + "\n" + hermes(b), "", Part{Thinking: "So:", Calls: orders(a, b)}},
		"then content":   {free, hermes(a), "Wait.", Part{Content: "Wait.", Calls: orders(a)}},
		"then repeated":  {free, hermes(a), hermes(a) + hermes(b), Part{Calls: orders(a, b)}},
		"only thought":   {free, hermes(a) + " No.\n", hermes(b), Part{Thinking: hermes(a) + " No.\n", Calls: orders(b)}},
		"strict":         {strict, hermes(a), "", Part{Calls: orders(a)}},
		"strict, broken": {strict, hermes("{}"), "", Part{Thinking: hermes("{}")}},
		"one too many":   {single, hermes(a), hermes(b), Part{Content: hermes(b), Calls: orders(a)}},
		"forced later":   {required, hermes(a), hermes(b), Part{Thinking: hermes(a), Calls: orders(b)}},
	} {
		require.Equal(t, c.want, parse(t, c.offer, c.thinking, c.content), name)
	}
}

func TestTextIsNotHeldLongerThanNeeded(t *testing.T) {
	parser := modelOf(t, "hermes").offer(t, false, Choice{}).NewParser()
	add := func(text string) Part { return parser.Add(tokenizer.AnswerText{Content: text}) }
	require.Equal(t, Part{Content: "Use"}, add("Use <tool"))
	require.Equal(t, Part{Content: " <tool_call> tags."}, add("_call> tags."))
	require.Equal(t, Part{Calls: orders("{}")}, add(hermes("{}")))
}

// Random edits of calls give a mix of whole, broken and nested ones.
func TestResultsDoNotDependOnCuts(t *testing.T) {
	rng := rand.New(rand.NewPCG(3, 4))
	for name := range templates {
		m := modelOf(t, name)
		offer := m.offer(t, false, Choice{})
		forced := m.offer(t, true, Choice{Required: true}).Grammar()
		for range 4 {
			text := m.babble(t, rng, forced)
			for range 5 {
				cut := func() int { return rng.IntN(len(text) + 1) }
				edited := text[:cut()] + text[cut():] + text[:cut()]
				answer := parse(t, offer, edited, edited)
				if answer.Calls == nil {
					require.Equal(t, Part{Thinking: edited, Content: edited}, answer)
				}
			}
		}
	}
}

// Reading JSON copies it, so memory shows whether text is read again and again.
func TestWorkIsLinear(t *testing.T) {
	for _, c := range []struct{ form, start, unit string }{
		{"hermes", `<tool_call>{"name": "`, "</tool_call>"},
		{"hermes", "", `<tool_call>{"name": "`},
		{"hermes", "", hermes("{}")},
		{"qwen3.5", "", `<tool_call><function=order><parameter=to>["`},
		{"qwen3.5", "<tool_call><function=order>", `<parameter=to>["</parameter>`},
		{"nemotron 2", "<TOOLCALL>[", `{"name": "order"},`},
	} {
		offer := modelOf(t, c.form).offer(t, false, Choice{})
		allocated := func(count int) float64 {
			var before, after runtime.MemStats
			runtime.ReadMemStats(&before)
			parseInPieces(offer, "", c.start+strings.Repeat(c.unit, count), 4)
			runtime.ReadMemStats(&after)
			return float64(after.TotalAlloc - before.TotalAlloc)
		}
		require.Less(t, allocated(800), 16*allocated(100), c.unit)
	}
}
