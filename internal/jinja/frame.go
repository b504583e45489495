package jinja

// A body is a run of statements with variables of its own: the template, a macro, or the inside of a loop.
// An if has none, so what it sets lasts.
type body struct {
	frame      *frame
	statements []statement
}

// A frame is what the source says about the variables of a body.
type frame struct {
	parent    *frame
	slots     map[string]int  // the variables that the body sets
	mentioned map[string]bool // those, and the ones that it reads
	setFirst  []string        // those that it sets before it reads them, outside any if
	openIfs   int             // how many ifs the parser is inside of, within this body

	// hidden are the slots that are undefined until they are set, even to inner bodies and even if the caller
	// gave a variable of that name. Jinja compiles a body to Python, where they are local variables.
	hidden []int
}

func newFrame(parent *frame) *frame {
	return &frame{parent: parent, slots: map[string]int{}, mentioned: map[string]bool{}}
}

func (f *frame) noteRead(name string) {
	f.mentioned[name] = true
}

func (f *frame) noteSet(name string) {
	if !f.mentioned[name] && f.openIfs == 0 {
		f.setFirst = append(f.setFirst, name)
	}
	f.noteParameter(name)
}

// noteParameter adds a variable that has its value before the body starts.
func (f *frame) noteParameter(name string) {
	f.mentioned[name] = true
	if _, found := f.slots[name]; !found {
		f.slots[name] = len(f.slots)
	}
	if len(f.slots) > maxVariables {
		fail("there are more variables in one body than the limit of %d", maxVariables)
	}
}

// findHidden runs once the whole source is parsed, since a mention further down an outer body counts too.
func (f *frame) findHidden() {
	for _, name := range f.setFirst {
		outer := f.parent
		for outer != nil && !outer.mentioned[name] {
			outer = outer.parent
		}
		if outer == nil {
			f.hidden = append(f.hidden, f.slots[name])
		}
	}
}

// A scope holds the variables of one run of a body.
type scope struct {
	frame  *frame
	parent *scope
	values []Value // nil where the variable is not set yet
	isKept bool    // its memory has been counted
}

func (r *renderer) newScope(f *frame, parent *scope) *scope {
	r.spend(scopeOperations + len(f.slots)/itemsPerCopy)
	s := &scope{frame: f, parent: parent, values: make([]Value, len(f.slots))}
	for _, slot := range f.hidden {
		s.values[slot] = notSetYet
	}
	return s
}

var notSetYet Value = undefined{reason: "a variable is used before it is set"}

func (s *scope) set(name string, value Value) {
	s.values[s.frame.slots[name]] = value
}

// keepScope returns the current scope for a value that may outlive it, and counts its memory.
func (r *renderer) keepScope() *scope {
	r.reserve(1, objectBytes)
	for s := r.scope; s != nil && !s.isKept; s = s.parent {
		r.reserve(int64(1+len(s.values)), valueBytes)
		s.isKept = true
	}
	return r.scope
}

func (r *renderer) lookUp(name string) Value {
	for s := r.scope; s != nil; s = s.parent {
		if slot, found := s.frame.slots[name]; found && s.values[slot] != nil {
			return s.values[slot]
		}
		r.spend(1)
	}
	if value, found := r.variables[name]; found {
		return value
	}
	if global, found := globals[name]; found {
		return &function{name: name, run: global}
	}
	r.spend(4)
	return undefined{name: name, reason: "is undefined"}
}
