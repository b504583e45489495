package jinja

import "slices"

// A parser turns tokens into statements. It follows the grammar of Jinja's parser.py.
type parser struct {
	tokens  []token // those that are left, of which the last is endOfSource
	nesting int
	frame   *frame   // of the body that is being read
	frames  []*frame // of all bodies so far
	macros  []*macroDefinition
	inLoop  bool // break and continue are allowed
}

func (p *parser) parseTemplate() *body {
	root := &body{frame: p.openFrame()}
	root.statements, _ = p.parseStatements()
	for _, f := range p.frames {
		f.findHidden()
	}
	return root
}

func (p *parser) peek() token {
	return p.tokens[0]
}

func (p *parser) next() token {
	t := p.peek()
	if t.kind != endOfSource {
		p.tokens = p.tokens[1:]
	}
	return t
}

func (t token) is(words ...string) bool {
	return (t.kind == symbolToken || t.kind == nameToken) && slices.Contains(words, t.text)
}

// at reports whether one of these symbols or keywords comes next.
func (p *parser) at(words ...string) bool {
	return p.peek().is(words...)
}

// atNameAnd reports whether a name comes next, and then word.
func (p *parser) atNameAnd(word string) bool {
	return p.peek().kind == nameToken && p.tokens[1].is(word)
}

// accept takes a symbol or a keyword if it comes next.
func (p *parser) accept(word string) bool {
	found := p.at(word)
	if found {
		p.next()
	}
	return found
}

func (p *parser) expect(word string) {
	if !p.accept(word) {
		p.failExpecting(word)
	}
}

func (p *parser) expectName() string {
	if p.peek().kind != nameToken {
		p.failExpecting("a name")
	}
	return p.next().text
}

func (p *parser) failExpecting(what string) {
	if p.peek().kind == endOfSource {
		fail("expected %s, but the template ends", what)
	}
	fail("expected %s, but found %.40q", what, p.peek().text)
}

// nest counts a level of the parser's recursion. A call of unnest follows it.
func (p *parser) nest() {
	p.nesting++
	checkNesting(p.nesting)
}

func (p *parser) unnest() {
	p.nesting--
}

// openFrame starts a body. A call of closeFrame follows it.
func (p *parser) openFrame(parameters ...string) *frame {
	p.frame = newFrame(p.frame)
	p.frames = append(p.frames, p.frame)
	for _, name := range parameters {
		p.frame.noteParameter(name)
	}
	return p.frame
}

func (p *parser) closeFrame() {
	p.frame = p.frame.parent
}

// parseList reads items with commas between them, and perhaps one after them, and then the closing bracket.
func (p *parser) parseList(closing string, parseItem func()) {
	for !p.accept(closing) {
		parseItem()
		if !p.at(closing) {
			p.expect(",")
		}
	}
}

// parseStatements reads up to a tag that starts with one of the ends, and returns that word too.
// With no ends it reads to the end of the source.
func (p *parser) parseStatements(ends ...string) (statements []statement, end string) {
	p.nest()
	defer p.unnest()
	for {
		t := p.next()
		var action action
		switch {
		case t.kind == endOfSource && len(ends) == 0:
			return statements, ""
		case t.kind == endOfSource:
			p.failExpecting(ends[0])
		case t.kind == dataToken:
			action = &printing{value: &constant{value: own(t.text)}}
		case t.is("{{"):
			action = &printing{value: p.parseTuple(p.parseExpression)}
			p.expect("}}")
		case p.at(ends...):
			return statements, p.next().text
		default:
			action = p.parseTag()
			p.expect("%}")
		}
		statements = append(statements, statement{line: t.line, action: action})
	}
}

// parseInside closes the current tag, and reads statements up to one of the ends.
func (p *parser) parseInside(ends ...string) (statements []statement, end string) {
	p.accept(":")
	p.expect("%}")
	return p.parseStatements(ends...)
}

// parseBody is parseInside for statements with variables of their own.
func (p *parser) parseBody(parameters []string, ends ...string) (b *body, end string) {
	b = &body{frame: p.openFrame(parameters...)}
	defer p.closeFrame()
	b.statements, end = p.parseInside(ends...)
	return b, end
}
