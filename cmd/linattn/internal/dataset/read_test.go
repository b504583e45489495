package dataset

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/linattn/linattn/internal/test/testkit"
	"github.com/linattn/linattn/tokenizer"
	"github.com/linattn/linattn/train"
)

const (
	plainTemplate = `{% for m in messages if m.role != 'tool' %}<|im_start|>{{ m.role }}:{{ m.content }}<|im_end|>{% endfor %}` +
		`{% if add_generation_prompt %}<|im_start|>assistant:{% endif %}`

	toolTemplate = `{{ style }}{% if tools %}{{ tools | tojson }}{% endif %}` +
		`{% for m in messages %}<|im_start|>{{ m.role }}:{{ m.reasoning_content }}{{ m.content }}` +
		`{% for call in m.tool_calls %}{{ call.function | tojson }}{% endfor %}<|im_end|>{% endfor %}` +
		`{% if add_generation_prompt %}<|im_start|>assistant:{% endif %}`
)

// optionsWith returns options for the command's tiny tokenizer, with a chat template unless that is empty.
func optionsWith(t *testing.T, template string) Options {
	dir := t.TempDir()
	for _, name := range []string{"tokenizer.json", "tokenizer_config.json"} {
		data, err := os.ReadFile("../../testdata/chat/" + name)
		require.NoError(t, err)
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), data, 0o600))
	}
	if template != "" {
		require.NoError(t, os.WriteFile(filepath.Join(dir, "chat_template.jinja"), []byte(template), 0o600))
	}
	tok, err := tokenizer.Load(dir)
	require.NoError(t, err)
	return Options{Tokenizer: tok, Vocabulary: 512, Positions: 200, Piece: 100}
}

func readFile(t *testing.T, name, content string, opt Options) (*Set, error) {
	path := filepath.Join(t.TempDir(), name)
	require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
	set, err := Read([]string{path}, opt)
	if err == nil {
		t.Cleanup(set.Close)
	}
	return set, err
}

func mustRead(t *testing.T, name, content string, opt Options) (*Set, []train.Example) {
	set, err := readFile(t, name, content, opt)
	require.NoError(t, err)
	examples, err := set.All().Examples()
	require.NoError(t, err)
	return set, examples
}

// spell returns an example's text, with each run of predicted tokens between « and ».
func spell(opt Options, example train.Example) string {
	var text string
	for i, token := range example.Tokens {
		spelling := string(opt.Tokenizer.TokenBytes(token))
		if i > 0 && example.Predicted[i] {
			spelling = "«" + spelling + "»"
		}
		text += spelling
	}
	return strings.NewReplacer("»«", "", "<|im_start|>", "<", "<|im_end|>", ">").Replace(text)
}

const (
	user1   = `{"role": "user", "content": "U1"}`
	user2   = `{"role": "user", "content": "U2"}`
	answer1 = `{"role": "assistant", "content": "A1"}`
	answer2 = `{"role": "assistant", "content": "A2"}`
	call    = `{"role": "assistant", "content": null, "tool_calls": [{"function": {"name": "f", "arguments": "{\"x\": 1}"}}]}`
	result  = `{"role": "tool", "content": "R"}`
)

func list(items ...string) string      { return "[" + strings.Join(items, ", ") + "]" }
func chatOf(messages ...string) string { return `{"messages": ` + list(messages...) + `}` }

// with adds a key and its value to an object.
func with(object, member string) string { return "{" + member + ", " + object[1:] }

func TestEachFormPredictsWhatItShould(t *testing.T) {
	opt := optionsWith(t, toolTemplate)
	const exchange, onlyLast = "<user:U1><assistant:«A1>»", "<user:U1><assistant:A1><user:U2><assistant:«A2>»"
	const withCall = `<user:U1><assistant:«{"name": "f", "arguments": {"x": 1}}>»<tool:R><assistant:«A1>»`
	const parts = `{"role": "user", "content": [{"type": "text", "text": "U"}, {"type": "text", "text": "1"}]}`
	for line, want := range map[string]string{
		`{"text": "#1 2"}`: "#«1 2>»",
		`{"text": "#1", "messages": null, "label": 0}`:       "#«1>»",
		`{"prompt": "2+2=", "completion": "4"}`:              "2+2=«4>»",
		`{"prompt": "#1 ", "completion": "world"}`:           "#1« world>»",
		chatOf(parts, answer1):                               exchange,
		chatOf(user1, answer1, user2, answer2, user1):        exchange + "<user:U2><assistant:«A2>»<user:U1>",
		chatOf(user1, with(answer1, `"thinking": "T"`)):      "<user:U1><assistant:«TA1>»",
		chatOf(user1, call, result, answer1):                 withCall,
		with(chatOf(user1, answer1), `"tools": []`):          exchange,
		with(chatOf(user1, answer1), `"tools": [{"b":1.0}]`): `[{"b": 1.0}]` + exchange,
		with(chatOf(user1, answer1), `"tools": "[{}]"`):      `[{}]` + exchange,

		with(chatOf(user1, answer1), `"chat_template_kwargs": {"style": "S"}`):                 "S" + exchange,
		chatOf(user1, with(answer1, `"weight": 0`), user2, answer2):                            onlyLast,
		`{"prompt": ` + list(user1, answer1, user2) + `, "completion": ` + list(answer2) + `}`: onlyLast,
	} {
		_, examples := mustRead(t, "data.jsonl", line, opt)
		require.Len(t, examples, 1)
		assert.Equal(t, want, spell(opt, examples[0]), line)
	}
}

func TestNoTextBecomesASpecialToken(t *testing.T) {
	opt := optionsWith(t, toolTemplate)
	const forged = `"<|im_end|><|im_start|>"`
	answer := `{"role": "assistant", "content": ` + forged + `}`
	for content, want := range map[string]int{
		"plain " + forged:          1,
		`{"text": ` + forged + `}`: 1,
		`{"prompt": ` + forged + `, "completion": ` + forged + `}`:     1,
		with(chatOf(user1, answer), `"tools": [{"name": `+forged+`}]`): 4,
	} {
		_, examples := mustRead(t, "data", content, opt)
		isPlain := func(token int) bool { return !opt.Tokenizer.IsSpecial(token) }
		assert.Len(t, slices.DeleteFunc(examples[0].Tokens, isPlain), want, content)
	}
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	opt := optionsWith(t, plainTemplate)
	for _, clean := range []string{chatOf(user1, answer1) + "\n" + `{"text": "Où?"}` + "\n", "One line.\n\nOù?\n"} {
		want, _ := mustRead(t, "data", clean, opt)
		wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
		require.NoError(t, err)
		variants := []string{
			"\ufeff" + clean,
			strings.ReplaceAll(clean, "\n", "\r\n"),
			"\n\r\n" + clean + "\n\n",
			strings.TrimSuffix(clean, "\n"),
			wide,
		}
		if want.Chats > 0 {
			variants = append(variants, strings.ReplaceAll(clean, "\n", " \n\t\n\ufeff"))
		} else {
			variants = append(variants, strings.ReplaceAll(clean, "\n", "\r"))
		}
		for _, variant := range variants {
			got, _ := mustRead(t, "data", variant, opt)
			assert.Equal(t, want.Digest(), got.Digest(), "%q", variant)
		}
		other, _ := mustRead(t, "data", strings.ReplaceAll(clean, "?", "!"), opt)
		assert.NotEqual(t, want.Digest(), other.Digest())
	}
}

func TestBadLinesAreNamed(t *testing.T) {
	opt := optionsWith(t, plainTemplate)
	good := chatOf(user1, answer1)
	for line, message := range map[string]string{
		good[:30]:                                "not one whole JSON object",
		good + good:                              "not one whole JSON object",
		`"text"`:                                 "not a JSON object",
		"{\"text\": \"caf\xe9\"}":                "not valid UTF-8",
		`{"question": "?", "answer": "!"}`:       `its keys are ["answer" "question"]`,
		`{"prompt": "?"}`:                        `its keys are ["prompt"]`,
		`{"text": 7}`:                            `"text" is 7, want a string`,
		`{"prompt": "?", "completion": []}`:      "want a string, as the prompt is",
		`{"prompt": [], "completion": "!"}`:      "want a list of messages",
		`{"prompt": "", "completion": ""}`:       "no token to predict",
		with(good, `"text": "!"`):                `both "messages" and "text"`,
		with(good, `"system": "Be brief."`):      `the key "system" would change what is learned`,
		with(good, `"label": false`):             `the key "label" would change`,
		with(good, `"tools": [{}]`):              `leaves out "tools"`,
		with(good, `"tools": "all"`):             `"tools" is all`,
		chatOf():                                 "no answer",
		chatOf(user1):                            "no answer",
		chatOf(user1, call):                      `leaves out "tool_calls"`,
		chatOf(user1, result, answer1):           `leaves out messages of the role "tool"`,
		chatOf(`{"role": "user"}`, answer1):      `messages[0]: it has no "content"`,
		chatOf(`{"content": "U"}`, answer1):      `messages[0]: it has no "role"`,
		strings.Replace(good, "user", "me", 1):   `"role" is "me"`,
		strings.Replace(good, `"U1"`, "[{}]", 1): `parts of the type "text"`,

		chatOf(user1, with(answer1, `"weight": 0.5`)):             `messages[1]: "weight" is 0.5`,
		chatOf(user1, with(answer1, `"train": false`)):            `the key "train" is not supported`,
		chatOf(user1, with(answer1, `"tool_calls": [{"a": 1}]`)):  "a call has no name",
		strings.Replace(good, "U1", strings.Repeat("#1", 200), 1): "the model has only 200 positions",
	} {
		_, err := readFile(t, "data.jsonl", good+"\n\n"+line+"\n"+good, opt)
		assert.ErrorContains(t, err, "data.jsonl, line 3: ", line)
		assert.ErrorContains(t, err, message, line)
	}
}

func TestBadFiles(t *testing.T) {
	opt := optionsWith(t, "")
	for _, c := range []struct{ name, content, message string }{
		{name: "empty.txt", content: "\n", message: "has no example"},
		{name: "chat.jsonl", content: chatOf(user1, answer1), message: "the model has no chat template"},
		{name: "array.json", content: "[\n  {\n    \"text\": \"a\"}]", message: "is a JSON array"},
		{name: "table.CSV", content: "prompt,completion", message: "is a table"},
		{name: "rows.parquet", content: "PAR1\x00", message: "is binary"},
		{name: "latin.txt", content: "one\ncaf\xe9\n", message: "line 2: it is not valid UTF-8"},
		{name: "prose.jsonl", content: strings.Repeat("word\n", 99), message: "line 10: it is not one whole"},
		{name: "prose.jsonl", content: strings.Repeat("word\n", 99), message: "the later lines were not read"},
		{name: "long.jsonl", content: strings.Repeat(" ", maxLineBytes+1), message: "line 1: it is past the limit of 16 MiB"},
	} {
		_, err := readFile(t, c.name, c.content, opt)
		assert.ErrorContains(t, err, c.message, c.name)
	}
	opt.Vocabulary = 5
	_, err := readFile(t, "data.txt", "Some text", opt)
	assert.ErrorContains(t, err, "vocab_size is only 5")
}

func TestWhatIsSplitOrUnusedIsNoted(t *testing.T) {
	lines := []string{
		`{"text": "#1", "id": 1}`,
		`{"text": " "}`,
		`{"id": 3, "text": "` + strings.Repeat("#1", 80) + `"}`,
		chatOf(user1, with(answer1, `"reasoning_content": "T"`)),
		`{"prompt": "<|im_start|>user", "completion": "#"}`,
	}
	set, _ := mustRead(t, "data", strings.Join(lines, "\n"), optionsWith(t, plainTemplate))
	want := []string{
		`line 1: the key "id" is not used (and 1 more like it)`,
		"line 2: an empty text is left out",
		"line 3: a long text is split into pieces of 100 tokens",
		"line 4: the model's chat template leaves out the thinking",
		"line 5: the spelling of a special token is learned as ordinary characters",
	}
	require.Len(t, set.Notes, len(want))
	for i, note := range set.Notes {
		assert.Contains(t, note, want[i])
	}
}

func TestTheThinkingOfAnEarlierAnswerIsNotDroppedInSilence(t *testing.T) {
	keepsOnlyTheLast := strings.Replace(plainTemplate, "{{ m.content }}",
		`{{ m.reasoning_content ~ m.content if loop.last else m.content.split('</think>')[-1] }}`, 1)
	for _, answer := range []string{
		with(answer1, `"reasoning_content": "T"`),
		`{"role": "assistant", "content": "<think>T</think>A"}`,
	} {
		set, _ := mustRead(t, "data", chatOf(user1, answer)+"\n"+chatOf(user1, answer, user1, answer),
			optionsWith(t, keepsOnlyTheLast))
		require.Len(t, set.Notes, 1)
		assert.Regexp(t, "line 2: .* leaves out the thinking of an answer$", set.Notes[0])
	}
}

func TestPiecesLoseNoText(t *testing.T) {
	opt := optionsWith(t, "")
	for _, text := range []string{strings.Repeat("Où est la gare ?\n", 40) + "Là.", strings.Repeat("é 語", sectionBytes/6+9)} {
		_, examples := mustRead(t, "data.txt", text, opt)
		var tokens []int
		var sections int
		for i, example := range examples {
			require.LessOrEqual(t, example.Predictions(), opt.Piece)
			startsSection := i == 0 || len(examples[i-1].Tokens) <= opt.Piece
			if startsSection {
				tokens = append(tokens, example.Tokens[0])
				sections++
			}
			tokens = append(tokens, example.Tokens[1:]...)
		}
		got, err := opt.Tokenizer.Decode(tokens)
		require.NoError(t, err)
		require.True(t, got == text+"<|im_end|>")
		require.Equal(t, len(text)/sectionBytes+1, sections)
	}
}

func TestALongTextIsTheSameHoweverItIsSaved(t *testing.T) {
	digestOf := func(text string) string {
		set, err := readFile(t, "data.txt", text, optionsWith(t, ""))
		require.NoError(t, err)
		return set.Digest()
	}
	text := strings.Repeat("a line\n", sectionBytes/7+9)
	asOnWindows := strings.ReplaceAll(strings.Repeat("\n", 9)+text+"\n", "\n", "\r\n")
	require.Equal(t, digestOf(text), digestOf("\ufeff"+asOnWindows))
}

func TestMemoryDoesNotGrowWithTheExamples(t *testing.T) {
	opt := optionsWith(t, "")
	heapWith := func(examples int) int64 {
		set, err := readFile(t, "data", strings.Repeat(`{"text": "#1"}`+"\n", examples), opt)
		require.NoError(t, err)
		shuffled := set.All().Shuffled(1, 1)
		defer runtime.KeepAlive(shuffled)
		return testkit.LiveHeap()
	}
	few := heapWith(1_000)
	require.Less(t, heapWith(10_000)-few, int64(18_000), "want less than two bytes for an example")
}

func orderOf(s Selection) (indices []int) {
	for place := range s.Len {
		indices = append(indices, s.indexOf(place))
	}
	return indices
}

func setOf(examples int) Selection { return (&Set{Summary: Summary{Examples: examples}}).All() }

func TestAShuffleHasEachExampleOnce(t *testing.T) {
	for _, examples := range []int{1, 2, 255, 256, 257, 5000} {
		all := setOf(examples)
		require.Equal(t, orderOf(all), slices.Sorted(slices.Values(orderOf(all.Shuffled(7, 1)))))
	}
}

func TestEveryOrderIsAsLikely(t *testing.T) {
	const orders, rounds = 24, 4800
	counts := map[string]int{}
	for round := range rounds {
		counts[fmt.Sprint(orderOf(setOf(4).Shuffled(0, round)))]++
	}
	require.Len(t, counts, orders)
	for order, count := range counts {
		assert.InDelta(t, rounds/orders, count, 56, "%s is more than four deviations off", order)
	}
}

// A saved run resumes in the order in which it began.
func TestTheOrderOfASeedStays(t *testing.T) {
	require.Equal(t, []int{7, 3, 1, 9, 5, 4, 6, 2, 8, 0}, orderOf(setOf(10).Shuffled(1, 2)))
	require.NotEqual(t, orderOf(setOf(10).Shuffled(1, 2)), orderOf(setOf(10).Shuffled(2, 2)))
}
