package jinja

// This file reads expressions, from the operators that bind most loosely to those that bind most tightly.

// parseTuple reads one item, or a tuple of several that needs no brackets.
func (p *parser) parseTuple(parseItem func() expression) expression {
	first := parseItem()
	if !p.at(",") {
		return first
	}
	items := tupleLiteral{first}
	for p.accept(",") && !p.at("}}", "%}", ")") {
		items = append(items, parseItem())
	}
	return items
}

func (p *parser) parseExpression() expression {
	p.nest()
	defer p.unnest()
	e := p.parseOr()
	for p.accept("if") {
		c := &conditional{then: e, condition: p.parseOr(), otherwise: missingElse}
		if p.accept("else") {
			c.otherwise = p.parseExpression()
		}
		e = c
	}
	return e
}

var missingElse = &constant{value: undefined{reason: "an if expression is false and has no else"}}

func (p *parser) parseOr() expression {
	e := p.parseAnd()
	for p.accept("or") {
		e = &shortCircuit{left: e, right: p.parseAnd(), stopsAt: true}
	}
	return e
}

func (p *parser) parseAnd() expression {
	e := p.parseNot()
	for p.accept("and") {
		e = &shortCircuit{left: e, right: p.parseNot(), stopsAt: false}
	}
	return e
}

func (p *parser) parseNot() expression {
	if !p.accept("not") {
		return p.parseComparison()
	}
	p.nest()
	defer p.unnest()
	return &not{operand: p.parseNot()}
}

func (p *parser) parseComparison() expression {
	first := p.parseSum()
	var links []link
	for {
		switch {
		case p.at("==", "!=", "<", "<=", ">", ">=", "in"):
			links = append(links, link{operator: p.next().text, operand: p.parseSum()})
		case p.at("not") && p.atNameAnd("in"):
			p.next()
			p.next()
			links = append(links, link{operator: "not in", operand: p.parseSum()})
		case links == nil:
			return first
		default:
			return &comparison{first: first, links: links}
		}
	}
}

// parseChain reads operands with any of the operators between them. In Jinja even ** groups from the left.
func (p *parser) parseChain(parseOperand func() expression, operators ...string) expression {
	first := parseOperand()
	var links []link
	for p.at(operators...) {
		links = append(links, link{operator: p.next().text, operand: parseOperand()})
	}
	if links == nil {
		return first
	}
	return &chain{first: first, links: links}
}

func (p *parser) parseSum() expression {
	return p.parseChain(p.parseConcatenation, "+", "-")
}

func (p *parser) parseConcatenation() expression {
	return p.parseChain(p.parseProduct, "~")
}

func (p *parser) parseProduct() expression {
	return p.parseChain(p.parsePower, "*", "/", "//", "%")
}

func (p *parser) parsePower() expression {
	return p.parseChain(p.parseFilters, "**")
}

// parseFilters reads an operand with the filters and tests that follow it.
func (p *parser) parseFilters() expression {
	e := p.parseSigned()
	for {
		switch {
		case p.accept("|"):
			e = &filtered{subject: e, filter: p.parseFilter()}
		case p.accept("is"):
			e = p.parseTest(e)
		case p.at("("):
			e = &call{callee: e, arguments: p.parseArguments()}
		default:
			return e
		}
	}
}

func (p *parser) parseSigned() expression {
	if !p.at("-", "+") {
		return p.parsePostfix()
	}
	p.nest()
	defer p.unnest()
	return &signed{sign: p.next().text, operand: p.parseSigned()}
}

func (p *parser) parseFilter() filterCall {
	f := filterCall{name: p.expectName()}
	if p.at("(") {
		f.arguments = p.parseArguments()
	}
	return f
}

func (p *parser) parseTest(subject expression) expression {
	isNegated := p.accept("not")
	t := &tested{subject: subject, name: p.expectName()}
	isLiteral := p.peek().kind != symbolToken || p.at("[", "{")
	switch {
	case p.at("("):
		t.arguments = p.parseArguments()
	case isLiteral && !p.at("else", "or", "and"):
		t.arguments = []argument{{value: p.parsePostfix()}}
	}
	if isNegated {
		return &not{operand: t}
	}
	return t
}
