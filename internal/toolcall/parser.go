package toolcall

import (
	"bytes"
	"strings"

	"github.com/linattn/linattn/tokenizer"
)

// A Part is a piece of an answer, with its calls apart. Its thinking comes first.
type Part struct {
	_        struct{}
	Thinking string
	Content  string

	// Calls are whole, and their arguments are JSON objects. They have ids only if the model writes its own.
	Calls []tokenizer.ToolCall
}

// A Parser takes the calls out of one answer as it arrives. Its results, joined, do not depend on how the text was
// cut, and take time in proportion to its length. It is not safe for concurrent use.
//
// Whatever is no whole call of a function on offer stays text. Only white space that has nothing after it but calls
// is dropped. Calls with which the thinking ends count too, since models often forget to close it. Those that more
// thinking follows were only considered, and stay a part of it.
type Parser struct {
	offer             *Offer
	thinking, content finder

	// These end the thinking so far: white space, and sections with their calls.
	lastThinking []byte
	lastCalls    []tokenizer.ToolCall

	lastSpace   []byte // ends the content so far
	followsCall bool   // whether the content has had nothing but white space since a call

	callCount int
	thought   map[string]int // counts the calls from the thinking, so that repeating one does not run it twice
}

// NewParser returns a parser for one answer.
func (o *Offer) NewParser() *Parser {
	p := &Parser{offer: o, thought: map[string]int{}}
	trigger := []byte(o.form.trigger())

	// Where a grammar rules out free text, it also makes the model go on after its thinking, and make its calls at once.
	p.thinking = finder{offer: o, trigger: trigger, isOver: !o.allowsFreeText}
	p.content = finder{offer: o}
	if o.allowsFreeText {
		p.content.trigger = trigger
	}
	return p
}

// Add takes the next text, and returns all that is now known. It holds back what may be a call.
func (p *Parser) Add(text tokenizer.AnswerText) Part { return p.take(text, false) }

// Flush ends the answer, and returns what Add held back.
func (p *Parser) Flush() Part { return p.take(tokenizer.AnswerText{}, true) }

func (p *Parser) take(text tokenizer.AnswerText, isLast bool) Part {
	var part Part
	var thinking, content strings.Builder
	thinkingIsOver := isLast || text.Content != ""
	for passage := range p.thinking.add(text.Thinking, thinkingIsOver) {
		p.addThinking(&thinking, passage)
	}
	if thinkingIsOver {
		part.Calls = p.endThinking(&thinking)
	}
	for passage := range p.content.add(text.Content, isLast) {
		part.Calls = append(part.Calls, p.addContent(&content, passage)...)
	}
	if isLast && !p.followsCall {
		content.Write(p.lastSpace)
		p.lastSpace = nil
	}
	part.Thinking = thinking.String()
	part.Content = content.String()
	return part
}

func (p *Parser) addThinking(dst *strings.Builder, found passage) {
	// No grammar holds the thinking, so a call in it must be checked against the one that holds the others.
	section := p.offer.section
	isCall := found.calls != nil && (section == nil || section.Matches(found.text))
	if isCall && len(p.lastCalls)+len(found.calls) <= p.offer.mostCalls {
		p.lastThinking = append(p.lastThinking, found.text...)
		p.lastCalls = append(p.lastCalls, found.calls...)
		return
	}
	if writeBeforeSpace(dst, &p.lastThinking, found.text) {
		p.lastCalls = nil
	}
}

func (p *Parser) endThinking(dst *strings.Builder) []tokenizer.ToolCall {
	calls := p.lastCalls
	if calls == nil {
		dst.Write(p.lastThinking)
	}
	for _, call := range calls {
		p.thought[identityOf(call)]++
		p.callCount++
		p.followsCall = true
	}
	p.lastThinking = nil
	p.lastCalls = nil
	return calls
}

func identityOf(call tokenizer.ToolCall) string {
	return call.Function.Name + compact(call.Function.Arguments)
}

func (p *Parser) addContent(dst *strings.Builder, found passage) []tokenizer.ToolCall {
	var calls []tokenizer.ToolCall
	for _, call := range found.calls {
		if identity := identityOf(call); p.thought[identity] > 0 {
			p.thought[identity]--
		} else {
			calls = append(calls, call)
		}
	}
	if found.calls != nil && p.callCount+len(calls) <= p.offer.mostCalls {
		p.callCount += len(calls)
		p.followsCall = true
		return calls
	}
	if writeBeforeSpace(dst, &p.lastSpace, found.text) {
		p.followsCall = false
	}
	return nil
}

// writeBeforeSpace holds back the white space with which text ends. If text has anything else, it writes what was
// held before and then that, and reports so.
func writeBeforeSpace(dst *strings.Builder, held *[]byte, text []byte) bool {
	words := bytes.TrimRight(text, whiteSpace)
	if len(words) > 0 {
		dst.Write(*held)
		dst.Write(words)
		*held = (*held)[:0]
	}
	*held = append(*held, text[len(words):]...)
	return len(words) > 0
}
