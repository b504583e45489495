package jinja

import "strings"

// A statement is a tag, with all that it encloses, or the text between two tags.
type statement struct {
	line   int
	action action
}

type action interface {
	run(r *renderer) flow
}

// A flow says what comes after a statement. The tags break and continue are nothing but their flows.
type flow int

const (
	proceed flow = iota
	breakLoop
	continueLoop
)

func (f flow) run(*renderer) flow {
	return f
}

func (r *renderer) run(statements []statement) flow {
	r.descend()
	defer r.ascend()
	for _, s := range statements {
		r.spend(1)
		r.line = s.line
		next := s.action.run(r)
		if next != proceed {
			return next
		}
	}
	return proceed
}

// within calls work with s as the current scope.
func (r *renderer) within(s *scope, work func()) {
	outer := r.scope
	r.scope = s
	work()
	r.scope = outer
}

// written returns what work prints, which then goes nowhere else.
func (r *renderer) written(work func()) Text {
	outer, line := r.output, r.line
	r.output = r.newBuilder()
	work()
	text := r.output.result()
	r.output, r.line = outer, line
	return text
}

// capture runs statements in a scope, and returns what they print.
func (r *renderer) capture(statements []statement, s *scope) (text Text, next flow) {
	r.within(s, func() {
		text = r.written(func() { next = r.run(statements) })
	})
	return text, next
}

type printing struct{ value expression }

func (p *printing) run(r *renderer) flow {
	r.output.write(r.str(r.evaluate(p.value)))
	return proceed
}

// A choice is an if, with its elifs and its else.
type choice struct {
	branches  []branch
	otherwise []statement
}

type branch struct {
	line       int
	condition  expression
	statements []statement
}

func (c *choice) run(r *renderer) flow {
	for _, b := range c.branches {
		r.line = b.line
		if isTrue(r.evaluate(b.condition)) {
			return r.run(b.statements)
		}
	}
	return r.run(c.otherwise)
}

type assignment struct {
	target target
	value  expression
}

func (a *assignment) run(r *renderer) flow {
	a.target.assign(r, r.evaluate(a.value))
	return proceed
}

// A filteredBody is a filter tag, or a set tag that takes its value from its body.
type filteredBody struct {
	target  target
	filters []filterCall
	body    *body
}

func (f *filteredBody) run(r *renderer) flow {
	s := r.newScope(f.body.frame, r.scope)
	text, next := r.capture(f.body.statements, s)
	if next != proceed {
		return next
	}
	var value Value = text
	r.within(s, func() {
		for _, filter := range f.filters {
			value = r.applyFilter(filter.name, value, r.evaluateArguments(filter.arguments))
		}
	})
	f.target.assign(r, value)
	return proceed
}

type with struct {
	target target
	value  expression
	body   *body
}

func (w *with) run(r *renderer) (next flow) {
	value := r.evaluate(w.value)
	r.within(r.newScope(w.body.frame, r.scope), func() {
		w.target.assign(r, value)
		next = r.run(w.body.statements)
	})
	return next
}

// A target is what a value is assigned to.
type target interface {
	assign(r *renderer, value Value)
	names() []string // of the variables that it sets
}

func (v variable) assign(r *renderer, value Value) {
	r.scope.set(string(v), value)
}

func (v variable) names() []string {
	return []string{string(v)}
}

// An unpacking is a tuple of targets.
type unpacking []target

func (u unpacking) assign(r *renderer, value Value) {
	items := r.collect(value)
	if len(items) != len(u) {
		fail("cannot unpack %d values into %d", len(items), len(u))
	}
	for i, target := range u {
		r.spend(1)
		target.assign(r, items[i])
	}
}

func (u unpacking) names() []string {
	var names []string
	for _, target := range u {
		names = append(names, target.names()...)
		if len(names) > maxVariables {
			fail("there are more variables in one target than the limit of %d", maxVariables)
		}
	}
	return names
}

type namespaceTarget struct{ namespace, attribute string }

func (n *namespaceTarget) assign(r *renderer, value Value) {
	object, ok := r.lookUp(n.namespace).(*namespace)
	if !ok {
		fail("cannot set an attribute of %s, which is not a namespace", n.namespace)
	}
	checkPublic(n.attribute)
	r.put(object.attributes, own(n.attribute), value)
}

func (*namespaceTarget) names() []string {
	return nil
}

// checkPublic refuses the names that transformers keeps out of a namespace.
func checkPublic(name string) {
	if strings.HasPrefix(name, "_") {
		fail("a namespace cannot hold %s, which starts with an underscore", name)
	}
}

// printed is the target of a filter tag.
type printed struct{}

func (printed) assign(r *renderer, value Value) {
	r.output.write(textOf(value))
}

func (printed) names() []string {
	return nil
}
