package jinja

import (
	"errors"
	"strconv"
	"strings"
)

// parsePostfix reads a name or a literal, with the attributes, subscripts and calls that follow it.
func (p *parser) parsePostfix() expression {
	e := p.parsePrimary()
	for {
		switch {
		case p.accept("."):
			if p.peek().kind == integerToken {
				e = &subscript{object: e, key: p.parsePrimary()}
			} else {
				e = &attribute{object: e, name: p.expectName()}
			}
		case p.accept("["):
			e = p.parseSubscript(e)
			p.expect("]")
		case p.at("("):
			e = &call{callee: e, arguments: p.parseArguments()}
		default:
			return e
		}
	}
}

func (p *parser) parseSubscript(object expression) expression {
	if p.at("]") {
		p.failExpecting("a subscript")
	}
	start := p.parseBound()
	if !p.accept(":") {
		return &subscript{object: object, key: start}
	}
	s := &slicing{object: object, start: start, stop: p.parseBound()}
	p.accept(":")
	s.stride = p.parseBound()
	return s
}

// parseBound reads a part of a slice, which may be left out.
func (p *parser) parseBound() expression {
	if p.at(":", "]") {
		return &constant{value: None}
	}
	return p.parseExpression()
}

func (p *parser) parseArguments() []argument {
	var arguments []argument
	p.expect("(")
	p.parseList(")", func() {
		var a argument
		switch {
		case p.at("*", "**"):
			a.name = p.next().text
		case p.atNameAnd("="):
			a.name = p.next().text
			p.next()
		}
		a.value = p.parseExpression()
		arguments = append(arguments, a)
	})
	return arguments
}

var namedConstants = map[string]Value{
	"true": true, "True": true, "false": false, "False": false, "none": None, "None": None,
}

func (p *parser) parsePrimary() expression {
	switch kind := p.peek().kind; {
	case kind == nameToken:
		return p.parseName()
	case kind == stringToken:
		var text strings.Builder
		for p.peek().kind == stringToken {
			text.WriteString(p.next().text)
		}
		return &constant{value: own(text.String())}
	case kind == integerToken:
		return &constant{value: integerLiteral(p.next().text)}
	case kind == floatToken:
		return floatLiteral(p.next().text)
	case p.accept("("):
		if p.accept(")") {
			return tupleLiteral{}
		}
		inner := p.parseTuple(p.parseExpression)
		p.expect(")")
		return inner
	case p.accept("["):
		var list listLiteral
		p.parseList("]", func() { list = append(list, p.parseExpression()) })
		return list
	case p.accept("{"):
		var dict dictLiteral
		p.parseList("}", func() {
			key := p.parseExpression()
			p.expect(":")
			dict = append(dict, entryLiteral{key: key, value: p.parseExpression()})
		})
		return dict
	}
	p.failExpecting("an expression")
	return nil
}

func (p *parser) parseName() expression {
	name := p.next().text
	if value, found := namedConstants[name]; found {
		return &constant{value: value}
	}
	// A macro takes these only if its body reads them.
	if name == "caller" || name == "varargs" || name == "kwargs" {
		for _, m := range p.macros {
			m.noteImplicit(name)
		}
	}
	p.frame.noteRead(name)
	return variable(name)
}

func integerLiteral(text string) int64 {
	n, err := strconv.ParseInt(text, 0, 64)
	if errors.Is(err, strconv.ErrRange) {
		failOverflow()
	}
	isOldOctal := n != 0 && text[0] == '0' && afterDigits(text) == "" // Go reads 017, and Python does not.
	if err != nil || isOldOctal {
		fail("%.40s is not a number", text)
	}
	return n
}
