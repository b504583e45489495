package jinja

// An expression is a part of a template that has a value.
type expression interface {
	evaluate(r *renderer) Value
}

func (r *renderer) evaluate(e expression) Value {
	r.descend()
	value := e.evaluate(r)
	r.ascend()
	return value
}

type constant struct{ value Value }

func (c *constant) evaluate(*renderer) Value {
	return c.value
}

// A floatLiteral is parsed when it is used, so that the time for that counts.
type floatLiteral string

func (f floatLiteral) evaluate(r *renderer) Value {
	x, ok := r.parseFloat(string(f))
	if !ok {
		fail("%.40s is not a number", f)
	}
	return x
}

type variable string

func (v variable) evaluate(r *renderer) Value {
	return r.lookUp(string(v))
}

type listLiteral []expression

func (l listLiteral) evaluate(r *renderer) Value {
	r.reserve(int64(len(l)), valueBytes)
	list := make(List, len(l))
	for i, e := range l {
		list[i] = r.evaluate(e)
	}
	return list
}

type tupleLiteral []expression

func (t tupleLiteral) evaluate(r *renderer) Value {
	return tuple(listLiteral(t).evaluate(r).(List))
}

type dictLiteral []entryLiteral

type entryLiteral struct{ key, value expression }

func (d dictLiteral) evaluate(r *renderer) Value {
	dict := r.newDict()
	for _, entry := range d {
		r.put(dict, r.evaluate(entry.key), r.evaluate(entry.value))
	}
	return dict
}

type attribute struct {
	object expression
	name   string
}

func (a *attribute) evaluate(r *renderer) Value {
	return r.attributeOrItem(r.evaluate(a.object), a.name)
}

type subscript struct{ object, key expression }

func (s *subscript) evaluate(r *renderer) Value {
	return r.itemOrAttribute(r.evaluate(s.object), r.evaluate(s.key))
}

type slicing struct{ object, start, stop, stride expression }

func (s *slicing) evaluate(r *renderer) Value {
	return r.slice(r.evaluate(s.object), r.evaluate(s.start), r.evaluate(s.stop), r.evaluate(s.stride))
}

type call struct {
	callee    expression
	arguments []argument
}

func (c *call) evaluate(r *renderer) Value {
	return r.call(r.evaluate(c.callee), r.evaluateArguments(c.arguments))
}

type filterCall struct {
	name      string
	arguments []argument
}

type filtered struct {
	subject expression
	filter  filterCall
}

func (f *filtered) evaluate(r *renderer) Value {
	return r.applyFilter(f.filter.name, r.evaluate(f.subject), r.evaluateArguments(f.filter.arguments))
}

type tested struct {
	subject   expression
	name      string
	arguments []argument
}

func (t *tested) evaluate(r *renderer) Value {
	return r.applyTest(t.name, r.evaluate(t.subject), r.evaluateArguments(t.arguments))
}

type conditional struct{ then, condition, otherwise expression }

func (c *conditional) evaluate(r *renderer) Value {
	if isTrue(r.evaluate(c.condition)) {
		return r.evaluate(c.then)
	}
	return r.evaluate(c.otherwise)
}

// A shortCircuit is an or, which stops at a true operand, or an and, which stops at a false one.
type shortCircuit struct {
	left, right expression
	stopsAt     bool
}

func (s *shortCircuit) evaluate(r *renderer) Value {
	left := r.evaluate(s.left)
	if isTrue(left) == s.stopsAt {
		return left
	}
	return r.evaluate(s.right)
}

type not struct{ operand expression }

func (n *not) evaluate(r *renderer) Value {
	return !isTrue(r.evaluate(n.operand))
}

type signed struct {
	sign    string
	operand expression
}

func (s *signed) evaluate(r *renderer) Value {
	factor := int64(1)
	if s.sign == "-" {
		factor = -1
	}
	return r.calculate("*", factor, r.evaluate(s.operand))
}

// A link is an operator with the operand on its right.
type link struct {
	operator string
	operand  expression
}

// A comparison such as a < b <= c is true if each of its links is.
type comparison struct {
	first expression
	links []link
}

func (c *comparison) evaluate(r *renderer) Value {
	left := r.evaluate(c.first)
	for _, link := range c.links {
		right := r.evaluate(link.operand)
		if !r.compare(link.operator, left, right) {
			return false
		}
		left = right
	}
	return true
}

// A chain such as a + b - c is worked out from the left.
type chain struct {
	first expression
	links []link
}

// evaluate joins each run of texts at once, so that a long message is copied once and not by every link.
func (c *chain) evaluate(r *renderer) Value {
	left := r.evaluate(c.first)
	var pending []Text // to be joined to left
	for _, link := range c.links {
		right := r.evaluate(link.operand)
		if link.operator == "~" {
			left, right = r.str(left), r.str(right)
		}
		_, leftIsText := left.(Text)
		text, rightIsText := right.(Text)
		if leftIsText && rightIsText && (link.operator == "+" || link.operator == "~") {
			r.reserve(1, valueBytes)
			pending = append(pending, text)
			continue
		}
		left = r.operate(link.operator, r.extend(left, pending), right)
		pending = nil
	}
	return r.extend(left, pending)
}

func (r *renderer) extend(left Value, texts []Text) Value {
	if len(texts) == 0 {
		return left
	}
	return r.appendTexts(left.(Text), texts)
}
