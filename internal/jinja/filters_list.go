package jinja

import "strconv"

var noItem Value = undefined{reason: "the sequence is empty"}

func firstFilter(r *renderer, subject Value) Value {
	return orElse(r.iterate(subject)(), noItem)
}

func lastFilter(r *renderer, subject Value) Value {
	if is[*generator](subject) {
		failOn(subject, "be read from its end")
	}
	if !hasIndices(subject) {
		subject = List(r.collect(subject))
	}
	return orElse(r.item(subject, int64(-1)), noItem)
}

func reverseFilter(r *renderer, subject Value) Value {
	if isText(subject) {
		return r.slice(subject, None, None, int64(-1))
	}
	items := r.reversed(subject)
	if is[*generator](subject) {
		return items
	}
	return r.newGenerator(func() iterator { return r.iterate(items) })
}

func itemsFilter(r *renderer, subject Value) Value {
	return r.newGenerator(func() iterator {
		if isUndefined(subject) {
			return r.iterate(subject)
		}
		return r.iterate(List(r.pairs(dictOf(subject))))
	})
}

// getter returns a function that follows a path such as "function.name" into an item. Where that leads to an
// undefined value it takes fallback, if that is given. With no path it returns the item itself.
func (r *renderer) getter(path, fallback Value) func(item Value) Value {
	var keys List
	if text, ok := asText(path); ok {
		keys = r.splitAt(text, ".", -1)
		for i, key := range keys {
			r.spendRewrite(len(textOf(key).text))
			if index, err := strconv.ParseUint(textOf(key).text, 10, 63); err == nil {
				keys[i] = int64(index)
			}
		}
	} else if isGiven(path) {
		keys = List{path}
	}
	return func(item Value) Value {
		for _, key := range keys {
			item = r.itemOrAttribute(item, key)
			if isGiven(fallback) && isUndefined(item) {
				item = fallback
			}
		}
		return item
	}
}

func joinFilter(r *renderer, subject Value, args arguments) Value {
	a := args.bind("d?", "attribute?")
	separator, get := r.str(orElse(a[0], Text{})), r.getter(a[1], nil)
	b := r.newBuilder()
	for i, item := range r.collect(subject) {
		if i > 0 {
			b.write(separator)
		}
		b.write(r.str(get(item)))
	}
	return b.result()
}

func sumFilter(r *renderer, subject Value, args arguments) Value {
	a := args.bind("attribute?", "start?")
	get, sum := r.getter(a[0], nil), orElse(a[1], int64(0))
	for _, item := range r.collect(subject) {
		r.spend(1)
		sum = r.operate("+", sum, get(item))
	}
	return sum
}

func batchFilter(r *renderer, subject Value, args arguments) Value {
	a := args.bind("linecount", "fill_with?")
	size, fill := sizeOf(a[0]), a[1]
	if size < 1 {
		unsupported("a batch of %d", size)
	}
	return r.newGenerator(func() iterator {
		rest := List(r.collect(subject))
		return func() Value {
			if len(rest) == 0 {
				return nil
			}
			batch := rest[:min(size, len(rest))]
			rest = rest[len(batch):]
			if isGiven(fill) {
				return r.add(batch, r.repeat(List{fill}, size-len(batch)))
			}
			return batch
		}
	})
}

// transformed returns a generator of what a function makes of each item, without those of which it makes nil.
// As in Jinja, a subject that is false has no items, and prepare is then never called.
func (r *renderer) transformed(subject Value, args arguments, prepare func(*arguments) func(Value) Value) Value {
	r.reserve(int64(len(args.positional)+len(args.keywords)), valueBytes)
	return r.newGenerator(func() iterator {
		if !isTrue(subject) {
			return r.iterate(List{})
		}
		transform := prepare(&args)
		next := r.iterate(subject)
		return func() Value {
			for item := next(); item != nil; item = next() {
				r.spend(callOperations + len(args.positional) + len(args.keywords))
				if result := transform(item); result != nil {
					return result
				}
			}
			return nil
		}
	})
}

func mapFilter(r *renderer, subject Value, args arguments) Value {
	return r.transformed(subject, args, func(args *arguments) func(Value) Value {
		if len(args.positional) == 0 {
			a := args.bind("attribute", "default?")
			return r.getter(a[0], a[1])
		}
		name := textOf(args.shift()).text
		return func(item Value) Value { return r.applyFilter(name, item, *args) }
	})
}

// wholeItem and namedPart return the path to what a selector tests, which they take from its arguments.
func wholeItem(*arguments) Value {
	return None
}

func namedPart(args *arguments) Value {
	if len(args.positional) == 0 {
		fail("%s lacks the name of an attribute", args.callee)
	}
	return args.shift()
}

// selector returns a filter that keeps the items for which a test gives the wanted result.
func selector(takePath func(*arguments) Value, wanted bool) builtin {
	return func(r *renderer, subject Value, args arguments) Value {
		return r.transformed(subject, args, func(args *arguments) func(Value) Value {
			get := r.getter(takePath(args), nil)
			passes := isTrue
			if len(args.positional) > 0 {
				name := textOf(args.shift()).text
				passes = func(value Value) bool { return r.applyTest(name, value, *args) }
			}
			return func(item Value) Value {
				if passes(get(item)) != wanted {
					return nil
				}
				return item
			}
		})
	}
}
