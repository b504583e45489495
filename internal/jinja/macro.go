package jinja

import "slices"

type macroDefinition struct {
	name       string
	parameters []string
	defaults   []expression // nil for a parameter that has none
	implicit   []string     // those of caller, varargs and kwargs that the body reads
	body       *body
}

func (d *macroDefinition) noteImplicit(name string) {
	if !d.body.frame.mentioned[name] {
		d.implicit = append(d.implicit, name)
		d.body.frame.noteParameter(name)
	}
}

func (d *macroDefinition) evaluate(r *renderer) Value {
	return &macro{definition: d, scope: r.keepScope()}
}

// A macro sees the variables around its definition, with the values that they have when it is called.
type macro struct {
	definition *macroDefinition
	scope      *scope
}

func (m *macro) call(r *renderer, args arguments) Text {
	d := m.definition
	s := r.newScope(d.body.frame, m.scope)
	r.within(s, func() { d.bind(r, args) })
	text, _ := r.capture(d.body.statements, s)
	return text
}

// bind sets the parameters in the current scope.
func (d *macroDefinition) bind(r *renderer, args arguments) {
	r.spend(len(d.parameters))
	values := make([]Value, len(d.parameters))
	count := copy(values, args.positional)
	var others []keyword
	for _, k := range args.keywords {
		r.spend(1 + len(d.parameters)/itemsPerCopy)
		if i := slices.Index(d.parameters[count:], k.name.text); i >= 0 {
			values[count+i] = k.value
		} else {
			others = append(others, k)
		}
	}
	d.bindImplicit(r, arguments{positional: args.positional[count:], keywords: others})

	for i, name := range d.parameters {
		r.scope.set(name, orElse(values[i], undefined{name: name, reason: "was not passed"}))
	}
	for i, name := range d.parameters {
		if values[i] == nil && d.defaults[i] != nil {
			r.scope.set(name, r.evaluate(d.defaults[i]))
		}
	}
}

// bindImplicit takes the arguments for which the macro has no parameter.
func (d *macroDefinition) bindImplicit(r *renderer, extra arguments) {
	if slices.Contains(d.implicit, "caller") {
		r.scope.set("caller", orElse(extra.take("caller"), undefined{name: "caller", reason: "is undefined"}))
	}
	if slices.Contains(d.implicit, "kwargs") {
		r.scope.set("kwargs", r.withKeywords(r.newDict(), extra.keywords))
	} else if len(extra.keywords) > 0 {
		fail("the macro %s takes no argument named %.40s", d.name, extra.keywords[0].name)
	}
	if slices.Contains(d.implicit, "varargs") {
		r.reserve(int64(len(extra.positional)), valueBytes)
		r.scope.set("varargs", tuple(extra.positional))
	} else if len(extra.positional) > 0 {
		fail("the macro %s takes at most %d arguments", d.name, len(d.parameters))
	}
}
