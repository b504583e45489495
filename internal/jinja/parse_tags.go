package jinja

func (p *parser) parseTag() action {
	switch name := p.expectName(); name {
	case "if":
		return p.parseIf()
	case "for":
		return p.parseFor()
	case "break":
		return p.parseJump(breakLoop)
	case "continue":
		return p.parseJump(continueLoop)
	case "set":
		return p.parseSet()
	case "with":
		return p.parseWith()
	case "filter":
		return p.parseFiltered(printed{}, []filterCall{p.parseFilter()}, "endfilter")
	case "macro":
		return p.parseMacroTag()
	case "call":
		return p.parseCallTag()
	case "generation":
		// transformers only notes where this text lies, and runs it as the body of a call.
		return &printing{value: &call{callee: p.parseMacro("generation", nil, "endgeneration")}}
	default:
		unsupported("the tag %q in this place", name)
		return nil
	}
}

func (p *parser) parseIf() action {
	choice := &choice{}
	p.frame.openIfs++
	end := "elif"
	for end == "elif" {
		b := branch{line: p.peek().line, condition: p.parseTuple(p.parseOr)}
		b.statements, end = p.parseInside("endif", "elif", "else")
		choice.branches = append(choice.branches, b)
	}
	if end == "else" {
		choice.otherwise, _ = p.parseInside("endif")
	}
	p.frame.openIfs--
	return choice
}

func (p *parser) parseFor() action {
	f := &forLoop{target: p.parseTarget()}
	p.expect("in")
	f.items = p.parseTuple(p.parseOr)
	if p.accept("if") {
		f.conditionFrame = p.openFrame(f.target.names()...)
		f.condition = p.parseExpression()
		p.closeFrame()
	}
	f.isRecursive = p.accept("recursive")

	wasInLoop := p.inLoop
	p.inLoop = true
	var end string
	f.body, end = p.parseBody(append(f.target.names(), "loop"), "endfor", "else")
	p.inLoop = wasInLoop
	if end == "else" {
		f.otherwise, _ = p.parseBody(nil, "endfor")
	}
	return f
}

func (p *parser) parseJump(to flow) action {
	if !p.inLoop {
		fail("break or continue is outside a loop")
	}
	return to
}

// parseTarget reads what a value is assigned to.
func (p *parser) parseTarget() target {
	p.nest()
	defer p.unnest()
	first := p.parseSingleTarget()
	if !p.at(",") {
		return first
	}
	targets := unpacking{first}
	for p.accept(",") && !p.at("in", ")") {
		targets = append(targets, p.parseSingleTarget())
	}
	return targets
}

func (p *parser) parseSingleTarget() target {
	if p.accept("(") {
		inner := p.parseTarget()
		p.expect(")")
		return inner
	}
	name := p.expectName()
	if _, found := namedConstants[name]; found {
		fail("cannot assign to %s", name)
	}
	if p.accept(".") {
		p.frame.noteRead(name)
		return &namespaceTarget{namespace: name, attribute: p.expectName()}
	}
	return variable(name)
}

func (p *parser) parseSet() action {
	target := p.parseTarget()
	var set action
	if p.accept("=") {
		set = &assignment{target: target, value: p.parseTuple(p.parseExpression)}
	} else {
		set = p.parseFiltered(target, nil, "endset")
	}
	for _, name := range target.names() {
		p.frame.noteSet(name)
	}
	return set
}

// parseFiltered reads any further filters in the current tag, and the body whose text they apply to.
func (p *parser) parseFiltered(target target, filters []filterCall, end string) action {
	f := &filteredBody{target: target, filters: filters, body: &body{frame: p.openFrame()}}
	defer p.closeFrame()
	for p.accept("|") {
		f.filters = append(f.filters, p.parseFilter())
	}
	f.body.statements, _ = p.parseInside(end)
	return f
}

func (p *parser) parseWith() action {
	var targets unpacking
	var values tupleLiteral
	for !p.at("%}") {
		if len(targets) > 0 {
			p.expect(",")
		}
		targets = append(targets, p.parseTarget())
		p.expect("=")
		values = append(values, p.parseExpression())
	}
	body, _ := p.parseBody(targets.names(), "endwith")
	return &with{target: targets, value: values, body: body}
}

func (p *parser) parseMacroTag() action {
	name := p.expectName()
	p.frame.noteSet(name)
	return &assignment{target: variable(name), value: p.parseMacro(name, p.parseParameters, "endmacro")}
}

// parseCallTag reads a call that passes the tag's body as the argument named caller.
func (p *parser) parseCallTag() action {
	var outer *call
	parseHead := func(m *macroDefinition) {
		if p.at("(") {
			p.parseParameters(m)
		}
		p.closeFrame() // The call belongs to the body around the tag.
		outer, _ = p.parseExpression().(*call)
		if outer == nil {
			fail("the call tag has no call")
		}
		p.frame = m.body.frame
	}
	caller := p.parseMacro("caller", parseHead, "endcall")
	outer.arguments = append(outer.arguments, argument{name: "caller", value: caller})
	return &printing{value: outer}
}

// parseMacro reads the rest of the current tag with parseHead, if there is one, and then the macro's body.
func (p *parser) parseMacro(name string, parseHead func(*macroDefinition), end string) *macroDefinition {
	m := &macroDefinition{name: name, body: &body{frame: p.openFrame()}}
	defer p.closeFrame()
	if parseHead != nil {
		parseHead(m)
	}
	wasInLoop := p.inLoop
	p.inLoop = false
	p.macros = append(p.macros, m)
	m.body.statements, _ = p.parseInside(end)
	p.macros = p.macros[:len(p.macros)-1]
	p.inLoop = wasInLoop
	return m
}

func (p *parser) parseParameters(m *macroDefinition) {
	p.expect("(")
	p.parseList(")", func() {
		name := p.expectName()
		if _, found := p.frame.slots[name]; found {
			fail("the parameter %s comes twice", name)
		}
		p.frame.noteParameter(name)
		var fallback expression
		if p.accept("=") {
			fallback = p.parseExpression()
		}
		m.parameters = append(m.parameters, name)
		m.defaults = append(m.defaults, fallback)
	})
}
