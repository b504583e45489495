package grammar

import (
	"fmt"
	"slices"

	"github.com/linattn/linattn/internal/checkpoint/untrusted"
)

var (
	quoteMark      = Literal(`"`)
	closingBracket = Literal("]")
	closingBrace   = Literal("}")
	null           = Literal("null")
	boolean        = Literal("true", "false")
)

// All of JSON's white space comes after an opening bracket, a comma or a colon, or before a closing bracket.
var (
	comma       = Sequence(Literal(","), Space)
	colon       = Sequence(Literal(":"), Space)
	arrayEnd    = Sequence(Space, closingBracket)
	objectEnd   = Sequence(Space, closingBrace)
	arrayStart  = Sequence(Literal("["), Space)
	objectStart = Sequence(Literal("{"), Space)
)

// A writer makes the grammars of shapes.
type writer struct {
	rules   map[shapeAndKinds]*Grammar
	isRival map[*shape]bool

	// One lexeme for all like strings or keys keeps the branches of a union in one thread.
	texts map[span]*Grammar
	keys  map[string]*Grammar
}

type shapeAndKinds struct {
	shape *shape
	kinds kinds
}

func newWriter() *writer {
	return &writer{
		rules:   map[shapeAndKinds]*Grammar{},
		isRival: map[*shape]bool{},
		texts:   map[span]*Grammar{},
		keys:    map[string]*Grammar{},
	}
}

func (w *writer) checkRivals() error {
	if len(w.isRival) > maxRivals {
		return fmt.Errorf("the branches that have the type of another in their union are %w of %d",
			untrusted.ErrLimit, maxRivals)
	}
	return nil
}

// union matches the values of a union that is not empty.
func (w *writer) union(u union) *Grammar {
	return Either(w.options(u, allKinds)...)
}

// options returns a grammar for each of a union's shapes that has values of some kinds.
func (w *writer) options(u union, wanted kinds) []*Grammar {
	var once, twice kinds
	for _, s := range u {
		if s.enum == nil {
			twice |= once & s.kinds
			once |= s.kinds
		}
	}
	var options []*Grammar
	for _, s := range u {
		if s.enum == nil && s.kinds&twice != 0 {
			w.isRival[s] = true
		}
		if s.kinds&wanted != 0 {
			options = append(options, w.shape(s, s.kinds&wanted))
		}
	}
	return options
}

func (w *writer) shape(s *shape, wanted kinds) *Grammar {
	key := shapeAndKinds{shape: s, kinds: wanted}
	if w.rules[key] == nil {
		r := &rule{}
		w.rules[key] = &Grammar{node: r} // The body may refer to the rule.
		r.body = Either(w.kindsOf(s, wanted)...)
	}
	return w.rules[key]
}

func (w *writer) kindsOf(s *shape, wanted kinds) []*Grammar {
	if s.enum != nil {
		var texts []string
		for _, value := range s.enum {
			if value.kind&wanted != 0 {
				texts = append(texts, value.json)
			}
		}
		return []*Grammar{Literal(texts...)}
	}
	var options []*Grammar
	if wanted&nullKind != 0 {
		options = append(options, null)
	}
	if wanted&booleanKind != 0 {
		options = append(options, boolean)
	}
	if wanted&integerKind != 0 {
		options = append(options, numbersOf(s))
	}
	if wanted&stringKind != 0 {
		options = append(options, w.text(s))
	}
	if wanted&arrayKind != 0 {
		options = append(options, w.array(s))
	}
	if wanted&objectKind != 0 {
		options = append(options, w.object(s))
	}
	return options
}

func numbersOf(s *shape) *Grammar {
	switch {
	case s.numbers != nil:
		return s.numbers.grammar()
	case s.kinds&fractionKind != 0:
		return anyNumber
	}
	return anyInteger
}

func (w *writer) text(s *shape) *Grammar {
	if s.format != nil {
		return Sequence(quoteMark, s.format, quoteMark)
	}
	if w.texts[s.length] == nil {
		w.texts[s.length] = scan(&quotedText{least: int32(s.length.least), most: int32(s.length.most)})
	}
	return w.texts[s.length]
}

func (w *writer) key(name string) *Grammar {
	if w.keys[name] == nil {
		w.keys[name] = Literal(quote(name))
	}
	return w.keys[name]
}

func (w *writer) array(s *shape) *Grammar {
	// The array stops before the first item that cannot exist. The last of the items is the one that repeats.
	items := append(slices.Clone(s.prefixItems), s.items)
	count := s.itemCount
	if i := slices.IndexFunc(items, union.isEmpty); i >= 0 {
		count.most = min(count.most, i)
	}
	items = items[:min(len(items), count.most)]

	var options []*Grammar
	if count.least == 0 {
		options = append(options, closingBracket)
	}
	if len(items) > 0 {
		// rest matches what follows an item, and is built from the last one backwards.
		last := w.union(items[len(items)-1])
		rest := Sequence(Repeat(Sequence(comma, last), count.least-len(items), count.most-len(items)), arrayEnd)
		fromItem := Sequence(last, rest)
		for i, item := range slices.Backward(items[:len(items)-1]) {
			rest = Sequence(comma, fromItem)
			if i+1 >= count.least {
				rest = Either(rest, arrayEnd)
			}
			fromItem = Sequence(w.union(item), rest)
		}
		options = append(options, fromItem)
	}
	return Sequence(arrayStart, Either(options...))
}

// object matches the listed properties in their order, and then any others.
func (w *writer) object(s *shape) *Grammar {
	var members []Member
	for _, p := range s.properties {
		if !p.value.isEmpty() {
			member := Sequence(w.key(p.name), colon, w.union(p.value))
			members = append(members, Member{Grammar: member, IsRequired: p.isRequired})
		}
	}
	if !s.additional.isEmpty() {
		key := &otherKey{}
		for _, p := range s.properties {
			key.sorted = append(key.sorted, p.name)
		}
		slices.Sort(key.sorted)
		other := Sequence(scan(key), colon, w.union(s.additional))
		members = append(members, Member{Grammar: Sequence(other, Repeat(Sequence(comma, other), 0, Unlimited))})
	}
	return Sequence(objectStart, List(members, comma, objectEnd, closingBrace))
}

// A Member is a part of a [List].
type Member struct {
	_          struct{}
	Grammar    *Grammar
	IsRequired bool
}

// List matches the required members and any of the others, in their order and with separator between them.
// It then matches end, or emptyEnd if there was no member.
func List(members []Member, separator, end, emptyEnd *Grammar) *Grammar {
	// The list is built backwards. next matches from any of the later members that may come next, and is nil at first.
	var next *Grammar
	mayEnd := true
	orEnd := func(goOn, end *Grammar) *Grammar {
		switch {
		case next == nil:
			return end
		case mayEnd:
			return Either(goOn, end)
		}
		return goOn
	}
	for _, member := range slices.Backward(members) {
		fromHere := Sequence(member.Grammar, orEnd(Sequence(separator, next), end))
		if next != nil && !member.IsRequired {
			fromHere = Either(fromHere, next)
		}
		next = fromHere
		mayEnd = mayEnd && !member.IsRequired
	}
	return orEnd(next, emptyEnd)
}
