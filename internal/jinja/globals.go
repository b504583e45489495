package jinja

import (
	"strconv"
	"time"
)

var globals = map[string]builtin{
	"range":           rangeFunction,
	"dict":            func(r *renderer, _ Value, args arguments) Value { return r.makeDict(args) },
	"namespace":       namespaceFunction,
	"joiner":          joiner,
	"raise_exception": raiseException,
	"strftime_now":    strftimeNow,
	"cycler":          notImplemented,
	"lipsum":          notImplemented,
}

func rangeFunction(_ *renderer, _ Value, args arguments) Value {
	a := args.bind("start", "stop?", "step?")
	start, stop := a[0], a[1]
	if stop == nil {
		start, stop = int64(0), start
	}
	numbers := newRange(integerOf(start), integerOf(stop), integerOf(orElse(a[2], int64(1))))
	if numbers.length > maxRange {
		fail("a range is longer than the limit of %d", maxRange)
	}
	return numbers
}

func namespaceFunction(r *renderer, _ Value, args arguments) Value {
	attributes := r.makeDict(args)
	for _, key := range attributes.keys {
		name, _ := asText(key)
		checkPublic(name.text)
	}
	return &namespace{attributes: attributes}
}

// joiner returns a function that gives nothing when it is first called, and a separator after that.
func joiner(r *renderer, _ Value, args arguments) Value {
	r.reserve(1, objectBytes)
	separator := orElse(args.bind("sep?")[0], own(", "))
	var next Value = Text{}
	return &function{name: "joiner", run: simple(func(*renderer, Value) Value {
		result := next
		next = separator
		return result
	})}
}

func raiseException(r *renderer, _ Value, args arguments) Value {
	fail("%.1000s", r.str(args.bind("message")[0]).text)
	return nil
}

// timeLayouts has the layout of package time for each directive of strftime in the C locale.
var timeLayouts = map[string]string{
	"%Y": "2006", "%y": "06", "%m": "01", "%-m": "1", "%B": "January", "%b": "Jan", "%h": "Jan",
	"%d": "02", "%-d": "2", "%e": "_2", "%j": "002", "%A": "Monday", "%a": "Mon",
	"%H": "15", "%I": "03", "%-I": "3", "%M": "04", "%S": "05", "%p": "PM",
	"%F": "2006-01-02", "%D": "01/02/06", "%x": "01/02/06", "%T": "15:04:05", "%X": "15:04:05", "%R": "15:04",
	"%c": "Mon Jan _2 15:04:05 2006", "%%": "%",
	"%z": "", "%Z": "", // transformers' time has no zone.
}

func strftimeNow(r *renderer, _ Value, args arguments) Value {
	return r.strftime(textOf(args.bind("format")[0]), time.Now())
}

func (r *renderer) strftime(format Text, moment time.Time) Text {
	return r.fillFields(format, "%", func(b *builder, rest Text) int {
		r.spend(fieldOperations)
		for length := 2; length <= min(3, len(rest.text)); length++ {
			if layout, found := timeLayouts[rest.text[:length]]; found {
				b.write(rest.derived(moment.Format(layout)))
				return length
			}
		}
		unsupported("the directive %s of strftime_now", strconv.Quote(rest.text[:min(2, len(rest.text))]))
		return 0
	})
}
