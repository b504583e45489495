package jinja

import "strings"

// filters is filled by init, because the filter map looks into it.
var filters map[string]builtin

func init() {
	filters = map[string]builtin{
		"default": defaultFilter,
		"d":       defaultFilter,
		"length":  simple(lengthFilter),
		"count":   simple(lengthFilter),
		"attr":    attrFilter,
		"tojson":  toJSON,

		"string":     onText(simple(func(_ *renderer, text Value) Value { return text })),
		"trim":       onText(textMethods["strip"]),
		"upper":      onText(caseMethod(upper)),
		"lower":      onText(caseMethod(lower)),
		"capitalize": onText(caseMethod(capitalize)),
		"center":     onText(centerFilter),
		"title":      simple(func(r *renderer, v Value) Value { return r.changeCase(r.str(v), jinjaTitle) }),
		"safe":       simple(func(r *renderer, v Value) Value { return markup{r.str(v)} }),
		"escape":     simple(escapeFilter),
		"e":          simple(escapeFilter),
		"wordcount":  simple(wordCount),
		"replace":    replaceFilter,
		"format":     formatFilter,
		"indent":     indentFilter,
		"truncate":   truncateFilter,

		"int":   intFilter,
		"float": floatFilter,
		"abs":   simple(absFilter),
		"round": roundFilter,

		"list":       simple(func(r *renderer, v Value) Value { return List(r.collect(v)) }),
		"first":      simple(firstFilter),
		"last":       simple(lastFilter),
		"reverse":    simple(reverseFilter),
		"items":      simple(itemsFilter),
		"join":       joinFilter,
		"sum":        sumFilter,
		"batch":      batchFilter,
		"map":        mapFilter,
		"select":     selector(wholeItem, true),
		"reject":     selector(wholeItem, false),
		"selectattr": selector(namedPart, true),
		"rejectattr": selector(namedPart, false),

		"sort":     sortFilter,
		"dictsort": dictSortFilter,
		"unique":   uniqueFilter,
		"min":      extreme(ascending),
		"max":      extreme(descending),
	}
}

func (r *renderer) applyFilter(name string, subject Value, args arguments) Value {
	r.spendScan(len(name))
	filter, found := filters[name]
	if !found {
		unsupported("the filter %.40s", name)
	}
	args.callee = name
	return filter(r, subject, args)
}

func defaultFilter(_ *renderer, subject Value, args arguments) Value {
	a := args.bind("default_value?", "boolean?")
	fallback, replacesFalse := orElse(a[0], Text{}), isTrue(a[1])
	if isUndefined(subject) || replacesFalse && !isTrue(subject) {
		return fallback
	}
	return subject
}

func lengthFilter(r *renderer, subject Value) Value {
	return int64(r.length(subject))
}

func attrFilter(r *renderer, subject Value, args arguments) Value {
	name := textOf(args.bind("name")[0]).text
	r.spendScan(len(name))
	checkDefined(subject)
	return orElse(r.attribute(subject, name), missingAttribute(name))
}

// onText returns a filter that applies a method to its subject as a text. A markup stays one.
func onText(method builtin) builtin {
	return func(r *renderer, subject Value, args arguments) Value {
		result := method(r, r.str(subject), args)
		if is[markup](subject) {
			return markup{textOf(result)}
		}
		return result
	}
}

// plainText returns the subject of a filter that would treat a markup in a way of its own.
func plainText(subject Value, args arguments) Text {
	if is[markup](subject) {
		unsupported("%s after safe or escape", args.callee)
	}
	return textOf(subject)
}

func centerFilter(r *renderer, subject Value, args arguments) Value {
	width := orElse(args.bind("width?")[0], int64(80))
	return textMethods["center"](r, subject, arguments{positional: []Value{width}})
}

func escapeFilter(r *renderer, subject Value) Value {
	return r.escapeHTML(subject)
}

func wordCount(r *renderer, subject Value) Value {
	text := r.str(subject).text
	r.spendRewrite(len(text))
	var count int64
	for range strings.FieldsFuncSeq(text, func(c rune) bool { return !isWordCharacter(c) }) {
		count++
	}
	return count
}

func replaceFilter(r *renderer, subject Value, args arguments) Value {
	a := args.bind("old", "new", "count?")
	return r.replace(r.str(subject), r.str(a[0]), r.str(a[1]), a[2])
}

func formatFilter(r *renderer, subject Value, args arguments) Value {
	if !isText(subject) {
		subject = r.str(subject)
	}
	text := plainText(subject, args)
	if len(args.keywords) == 0 {
		return r.formatPercent(text, tuple(args.positional))
	}
	if len(args.positional) > 0 {
		fail("format cannot take both positional and keyword arguments")
	}
	return r.formatPercent(text, r.makeDict(args))
}

func indentFilter(r *renderer, subject Value, args arguments) Value {
	a := args.bind("width?", "first?", "blank?")
	indentation := r.indentation(orElse(a[0], int64(4)))
	indentsFirst, indentsBlank := isTrue(a[1]), isTrue(a[2])
	text := r.concat(plainText(subject, args), own("\n"))
	b := r.newBuilder()
	for i, line := range splitLinesMethod(r, text, arguments{}).(List) {
		isIndented := indentsFirst
		if i > 0 {
			b.writeOwn("\n")
			isIndented = indentsBlank || isTrue(line)
		}
		if isIndented {
			b.write(indentation)
		}
		b.write(textOf(line))
	}
	return b.result()
}

func truncateFilter(r *renderer, subject Value, args arguments) Value {
	a := args.bind("length?", "killwords?", "end?", "leeway?")
	length := sizeOf(orElse(a[0], int64(255)))
	ending := textOf(orElse(a[2], own("...")))
	leeway := 5
	if isGiven(a[3]) {
		leeway = sizeOf(a[3])
	}
	room := length - r.length(ending)
	if room < 0 || leeway < 0 {
		fail("truncate needs room for its ending, and a leeway that is not negative")
	}
	if r.length(subject) <= length+leeway {
		return subject
	}
	kept := textOf(r.slice(plainText(subject, args), None, int64(room), None))
	cutsWords := isTrue(a[1])
	if !cutsWords {
		kept = textOf(r.rsplitAt(kept, " ", 1)[0])
	}
	return r.concat(kept, ending)
}
