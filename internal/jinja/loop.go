package jinja

type forLoop struct {
	target         target
	items          expression
	condition      expression // nil if every item is taken
	conditionFrame *frame
	isRecursive    bool
	body           *body
	otherwise      *body // nil if there is no else
}

func (f *forLoop) run(r *renderer) flow {
	return f.runOver(r, r.evaluate(f.items), 0)
}

func (f *forLoop) runOver(r *renderer, items Value, depth int) (next flow) {
	r.reserve(1, objectBytes)
	l := &loop{statement: f, source: r.iterate(items), index: -1, depth: depth}
	if f.condition != nil || f.isRecursive {
		l.scope = r.keepScope()
	}
	ranToEnd := false // As in Jinja, a round that ends with break or continue does not count.
	for next != breakLoop && l.advance(r) {
		r.within(r.newScope(f.body.frame, r.scope), func() {
			r.scope.set("loop", l)
			f.target.assign(r, l.current)
			next = r.run(f.body.statements)
		})
		ranToEnd = ranToEnd || next == proceed
	}
	if ranToEnd || f.otherwise == nil {
		return proceed
	}
	r.within(r.newScope(f.otherwise.frame, r.scope), func() { next = r.run(f.otherwise.statements) })
	return next
}

// A loop is the variable of that name. It reads items no sooner than Jinja does, since the loop's condition
// may look at a namespace that its body changes.
type loop struct {
	statement *forLoop
	scope     *scope // around the statement, if the loop has to return there
	source    iterator
	ahead     []Value // the items after the current one that have been read

	previous, current Value
	index, depth      int
	lastChanged       Value // the arguments of the last call of loop.changed
}

// readAhead reads one more item that meets the condition, and reports whether there was one.
func (l *loop) readAhead(r *renderer) bool {
	for item := l.source(); item != nil; item = l.source() {
		if l.takes(r, item) {
			l.ahead = append(l.ahead, item)
			return true
		}
	}
	return false
}

func (l *loop) takes(r *renderer, item Value) (taken bool) {
	f := l.statement
	if f.condition == nil {
		return true
	}
	r.within(r.newScope(f.conditionFrame, l.scope), func() {
		f.target.assign(r, item)
		taken = isTrue(r.evaluate(f.condition))
	})
	return taken
}

func (l *loop) hasNext(r *renderer) bool {
	return len(l.ahead) > 0 || l.readAhead(r)
}

func (l *loop) advance(r *renderer) bool {
	if !l.hasNext(r) {
		return false
	}
	l.previous, l.current = l.current, l.ahead[0]
	if len(l.ahead) == 1 {
		l.ahead = l.ahead[:0] // This keeps the room for the next item.
	} else {
		l.ahead = l.ahead[1:]
	}
	l.index++
	return true
}

func (l *loop) remaining(r *renderer) int {
	for l.readAhead(r) {
		r.reserve(1, valueBytes)
	}
	return len(l.ahead)
}

func (l *loop) length(r *renderer) int {
	return l.index + 1 + l.remaining(r)
}

// attribute returns nil if the loop has none of that name.
func (l *loop) attribute(r *renderer, name string) Value {
	switch name {
	case "index":
		return int64(l.index + 1)
	case "index0":
		return int64(l.index)
	case "revindex":
		return int64(l.remaining(r) + 1)
	case "revindex0":
		return int64(l.remaining(r))
	case "length":
		return int64(l.length(r))
	case "first":
		return l.index == 0
	case "last":
		return !l.hasNext(r)
	case "depth":
		return int64(l.depth + 1)
	case "depth0":
		return int64(l.depth)
	case "previtem":
		return l.previous
	case "nextitem":
		if l.hasNext(r) {
			return l.ahead[0]
		}
	case "cycle":
		return &function{name: name, run: l.cycle}
	case "changed":
		return &function{name: name, run: l.changed}
	}
	return nil
}

func (l *loop) cycle(_ *renderer, _ Value, args arguments) Value {
	if len(args.positional) == 0 {
		fail("loop.cycle has nothing to cycle through")
	}
	return args.positional[l.index%len(args.positional)]
}

func (l *loop) changed(r *renderer, _ Value, args arguments) Value {
	r.reserve(int64(len(args.positional)), valueBytes)
	before := l.lastChanged
	l.lastChanged = tuple(args.positional)
	return before == nil || !r.equal(before, l.lastChanged)
}

// recurse is the call loop(items), which runs the loop's statement one level deeper.
func (l *loop) recurse(r *renderer, args arguments) (text Text) {
	if !l.statement.isRecursive {
		fail("a loop that is not recursive cannot be called")
	}
	items := args.bind("iterable")[0]
	r.within(l.scope, func() {
		text = r.written(func() { l.statement.runOver(r, items, l.depth+1) })
	})
	return text
}
