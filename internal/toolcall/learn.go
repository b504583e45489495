package toolcall

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/linattn/linattn/tokenizer"
)

// These are the texts of the trial chats. No template has them of its own.
const (
	trialQuestion = "Is it so?"
	trialAnswer   = "Quite so."
	trialName     = "trial_function"

	// Markup is whatever stands between the keys and values of plainArguments.
	plainArguments = `{"key_one": "value_one", "key_two": "value_two"}`

	// A form must then bring these back as they were.
	hardArguments = `{"key_one": " \"a\"\n", "key_two": "7", "count": 7, "flag": true, "list": [1, 2]}`

	trialParameters = `{"type": "object", "required": [], "properties": {
		"key_one": {"type": "string", "description": "A text."},
		"key_two": {"type": "string", "description": "A text."},
		"count": {"type": "integer", "description": "A number."},
		"flag": {"type": "boolean", "description": "A choice."}}}`
	trialTools = `[{"type": "function", "function": {"name": "` + trialName + `", "description": "Does it.",
		"parameters": ` + trialParameters + `}}]`
)

var errUnknownForm = errors.New("the model's chat template writes calls of tools in a form that is not supported")

// Learn finds out how a model writes calls, from its chat template. It is an error if the template ignores tools,
// or if calls in its form would not be read back as they were.
func Learn(tok *tokenizer.Tokenizer) (*Form, error) {
	t := trial{tokenizer: tok}
	prompt, err := t.render(tokenizer.Message{Role: "assistant", Content: trialAnswer})
	if err != nil {
		return nil, fmt.Errorf("the model takes no tools: %w", err)
	}
	if !strings.Contains(prompt, trialName) {
		return nil, errors.New("the model takes no tools, since its chat template ignores them")
	}
	t.beforeAnswer, t.afterAnswer, _ = strings.Cut(afterLast(prompt, trialQuestion), trialAnswer)

	one, err := t.section(plainArguments)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", errUnknownForm, err)
	}
	if !strings.Contains(one, trialName) {
		return describedIn(prompt)
	}
	two, _ := t.section(plainArguments, plainArguments) // A template may refuse more than one call.
	form := formOf(one, two)
	if form == nil || !t.readsBack(form) {
		return nil, errUnknownForm
	}
	return form, nil
}

// A trial renders short chats with a template.
type trial struct {
	tokenizer *tokenizer.Tokenizer

	// These are what the template writes from the question up to an answer's content, and after that.
	beforeAnswer, afterAnswer string
}

func (t trial) render(answer tokenizer.Message) (string, error) {
	messages := []tokenizer.Message{{Role: "user", Content: trialQuestion}, answer}
	options := tokenizer.ChatOptions{NoGenerationPrompt: true, Tools: json.RawMessage(trialTools)}
	ids, err := t.tokenizer.EncodeChat(messages, options)
	if err != nil {
		return "", err
	}
	return t.tokenizer.Decode(ids)
}

// section returns what the model would write for a call with each of the arguments.
func (t trial) section(arguments ...string) (string, error) {
	answer := tokenizer.Message{Role: "assistant"}
	for i, object := range arguments {
		call := newCall(trialName, []byte(object))
		call.ID = fmt.Sprintf("functions.%s:%d", trialName, i) // Kimi's template writes this in place of the name.
		answer.ToolCalls = append(answer.ToolCalls, call)
	}
	text, err := t.render(answer)
	if err != nil {
		return "", err
	}

	text = afterLast(text, trialQuestion)
	for _, part := range tagOrByte.FindAllString(t.beforeAnswer, -1) {
		rest, isShared := strings.CutPrefix(text, part)
		if !isShared {
			break
		}
		text = rest
	}
	text = t.tokenizer.SplitAnswer(text).Content
	text = strings.TrimSuffix(strings.TrimSpace(text), strings.TrimSpace(t.afterAnswer))
	for _, id := range t.tokenizer.EndTokens() {
		if t.tokenizer.IsSpecial(id) {
			text, _, _ = strings.Cut(text, string(t.tokenizer.TokenBytes(id)))
		}
	}
	return strings.TrimSpace(text), nil
}

var tagOrByte = regexp.MustCompile(`(?s)<[^<>\s]*>|.`)

func afterLast(text, mark string) string {
	parts := strings.Split(text, mark)
	return parts[len(parts)-1]
}

// readsBack reports whether a parser finds just the calls that the template was given.
func (t trial) readsBack(form *Form) bool {
	arguments := []string{hardArguments, "{}"}
	if form.isSingle {
		arguments = arguments[:1]
	}
	section, err := t.section(arguments...)
	if err != nil {
		return false
	}
	offer, err := form.Offer([]Function{{Name: trialName, Parameters: []byte(trialParameters)}}, Choice{})
	if err != nil {
		return false
	}
	part := offer.NewParser().take(tokenizer.AnswerText{Content: section}, true)
	isSame := func(call tokenizer.ToolCall, want string) bool {
		return compact(call.Function.Arguments) == compact([]byte(want))
	}
	return part.Content == "" && slices.EqualFunc(part.Calls, arguments, isSame)
}

// compact returns valid JSON without its white space.
func compact(text []byte) string {
	var compacted bytes.Buffer
	_ = json.Compact(&compacted, text)
	return compacted.String()
}

// Each of these matches a section of one call with plainArguments. The first group is the opening, and the last is
// the closing, or all that follows the last value.
var (
	objectSection = sectionPattern(`(.*)\{\s*"(\w+)":\s*"NAME",\s*"(\w+)":\s*OBJECT\s*\}(.*)`)
	namedSection  = sectionPattern(`(.*?)NAME(:0)?(.+?)OBJECT(.*)`)
	taggedSection = sectionPattern(`(.*?)NAME(.+?)key_one(.+?)value_one(.+?)key_two(.+?)value_two(.+)`)
)

func sectionPattern(pattern string) *regexp.Regexp {
	const object = `\{\s*"key_one":\s*"value_one",\s*"key_two":\s*"value_two"\s*\}`
	return regexp.MustCompile(`(?s)^` + strings.NewReplacer("NAME", trialName, "OBJECT", object).Replace(pattern) + `$`)
}

// formOf takes the form from a section of one call and a section of two. It returns nil if it cannot.
func formOf(one, two string) *Form {
	if strings.Count(one, trialName) != 1 {
		return nil
	}
	var form *Form
	var tagged *taggedBody
	if m := objectSection.FindStringSubmatch(one); m != nil {
		form = &Form{opening: m[1], body: objectBody{nameKey: m[2], argumentsKey: m[3]}, closing: m[4]}
	} else if m := namedSection.FindStringSubmatch(one); m != nil {
		body := namedBody{isNumbered: m[2] != "", idPrefix: afterLast(m[1], ">"), beforeArguments: m[3]}
		form = &Form{opening: m[1], body: body, closing: m[4]}
	} else if m := taggedSection.FindStringSubmatch(one); m != nil {
		var closing string
		tagged, closing = taggedBodyOf(m[2], m[3], m[4], m[6])
		if tagged == nil {
			return nil
		}
		form = &Form{opening: m[1], body: tagged, closing: closing}
	} else {
		return nil
	}

	// Only an object can be told from content without a tag before it.
	_, isObject := form.body.(objectBody)
	if form.trigger() == "" && (form.opening != "" || !isObject) {
		return nil
	}

	// The second body starts as the first does, up to the name.
	head := one[len(form.opening):strings.Index(one, trialName)] + trialName
	afterFirst, startsAlike := strings.CutPrefix(two, strings.TrimSuffix(one, form.closing))
	between, _, hasSecond := strings.Cut(afterFirst, head)
	form.isSingle = !startsAlike || !hasSecond
	form.between = between
	if form.isSingle {
		form.between = form.closing + form.opening
	}
	if tagged != nil {
		tagged.afterBody = []string{form.closing, form.between}
	}
	return form
}

// taggedBodyOf divides the markup around the keys and values of plainArguments. It also returns the form's closing.
func taggedBodyOf(toKey, toValue, toNextKey, toEnd string) (*taggedBody, string) {
	b := &taggedBody{afterName: toKey, afterKey: toValue}
	if i := strings.IndexByte(toKey, '<'); i >= 0 {
		b.afterName = strings.TrimRight(toKey[:i], whiteSpace)
		b.beforeKey = toKey[len(b.afterName):]
	}
	middle := strings.TrimSuffix(toNextKey, b.beforeKey)

	isQuoted := strings.HasSuffix(toValue, `"`) && strings.HasPrefix(middle, `"`)
	if isQuoted {
		b.afterKey = strings.TrimSuffix(toValue, `"`)
		b.separator = middle[1:]
		toEnd = strings.TrimPrefix(toEnd, `"`)
	} else {
		b.afterValue = middle[:strings.IndexByte(middle, '>')+1]
		b.separator = middle[len(b.afterValue):]
		b.closingTag = strings.TrimLeft(b.afterValue, whiteSpace)
	}
	closing, endsAlike := strings.CutPrefix(toEnd, b.afterValue)
	afterKey := strings.TrimSpace(b.afterKey)
	if !endsAlike || afterKey == "" || closing == "" || !isQuoted && !strings.HasPrefix(b.closingTag, "<") {
		return nil, ""
	}
	b.keyStops = "\n<" + afterKey[:1] + closing[:1]
	return b, closing
}

var describedBody = objectBody{nameKey: "name", argumentsKey: "arguments"}

// describedForms are those that a template may ask for in its prompt, though it writes no calls itself.
var describedForms = []struct {
	sign *regexp.Regexp
	form Form
}{
	{ // Granite 3
		sign: regexp.MustCompile(`<\|tool_call\|> followed by a JSON list`),
		form: Form{opening: "<|tool_call|>[", between: ", ", closing: "]"},
	},
	{ // Falcon-H1
		sign: regexp.MustCompile(`<tool_call>\s*\{`),
		form: Form{opening: "<tool_call>\n", between: "\n</tool_call>\n<tool_call>\n", closing: "\n</tool_call>"},
	},
}

func describedIn(prompt string) (*Form, error) {
	for _, described := range describedForms {
		if described.sign.MatchString(prompt) {
			form := described.form
			form.body = describedBody
			form.isDescribed = true
			return &form, nil
		}
	}
	return nil, errors.New("the model takes no tools, since its chat template does not show how to call one")
}
