package grammar

import (
	"cmp"
	"encoding/binary"
	"errors"
	"slices"
	"unicode/utf8"
)

// A shape is the values that meet several schemas' own keywords at once. It has no references left, and only its
// items and properties are unions.
type shape struct {
	parts conjunction

	// kinds has those of which some value has this shape. An array or an object is pending until that is known.
	kinds, pending kinds

	enum    []scalar // nil if there is none
	length  span
	format  *Grammar
	numbers *interval // nil if they have no bounds

	prefixItems []union
	items       union
	itemCount   span

	properties []property
	additional union // for the names that no part lists
}

// A union is the values that have any one of some shapes.
type union []*shape

func (u union) kinds() kinds {
	var all kinds
	for _, s := range u {
		all |= s.kinds
	}
	return all
}

func (u union) isEmpty() bool { return u.kinds() == 0 }

type property struct {
	name       string
	isRequired bool
	value      union
}

// A resolver turns schemas into shapes. It records its first error, after which its results mean nothing.
type resolver struct {
	isLoose bool
	budget  *Budget
	err     error

	alternatives map[*schema][]conjunction // nil for a schema whose alternatives are being found
	ids          map[*keywords]uint32
	shapesByIDs  map[string]*shape
	shapes       []*shape
}

// A conjunction is keywords that must all be met.
type conjunction []*keywords

func (r *resolver) fail(err error) {
	if r.err == nil {
		r.err = err
	}
}

// affords spends steps, and reports whether the work may go on.
func (r *resolver) affords(steps int) bool {
	r.budget.spend(steps)
	if r.budget.isSpent() {
		r.fail(errTooComplex)
	}
	return r.err == nil
}

// unionOf returns the values that meet all of some schemas. New shapes stay blank until [resolver.finish].
func (r *resolver) unionOf(schemas ...*schema) union {
	product := []conjunction{nil}
	for _, s := range schemas {
		if s != nil {
			product = r.cross(product, r.alternativesOf(s))
		}
	}
	var u union
	isListed := map[*shape]bool{}
	for _, parts := range product {
		s := r.shapeOf(parts)
		if !isListed[s] {
			u = append(u, s)
		}
		isListed[s] = true
	}
	return u
}

// alternativesOf returns a conjunction for each way through a schema's unions.
func (r *resolver) alternativesOf(s *schema) []conjunction {
	product, isSeen := r.alternatives[s]
	if isSeen && product == nil {
		r.fail(errors.New(`a "$ref" leads back to itself, with no array or object on the way`))
	}
	if isSeen {
		return product
	}
	r.alternatives[s] = nil
	product = []conjunction{nil}
	if !s.own.isBlank() {
		product[0] = conjunction{&s.own}
	}
	for _, branches := range s.unions {
		var options []conjunction
		for _, branch := range branches {
			more := r.alternativesOf(branch)
			if r.affords(len(more)) {
				options = append(options, more...)
			}
		}
		product = r.cross(product, options)
	}
	r.alternatives[s] = product
	return product
}

// isBlank reports whether k demands nothing. Leaving those out lets all references to a schema share its shapes.
func (k *keywords) isBlank() bool {
	limitsScalars := k.enum != nil || k.length != anyCount || k.format != nil || k.bounds != nil
	limitsArrays := k.prefixItems != nil || k.items != nil || k.itemCount != anyCount
	limitsObjects := k.properties != nil || k.required != nil || k.additional != nil
	return k.kinds == allKinds && !limitsScalars && !limitsArrays && !limitsObjects
}

// cross joins each conjunction on the left with each on the right, unless their types exclude each other.
func (r *resolver) cross(left, right []conjunction) []conjunction {
	product := []conjunction{}
	for _, a := range left {
		for _, b := range right {
			if !r.affords(1 + len(a) + len(b)) {
				return product
			}
			joined := slices.Clone(a)
			for _, part := range b {
				if !slices.Contains(a, part) {
					joined = append(joined, part)
				}
			}
			if joined.kinds() != 0 {
				product = append(product, joined)
			}
		}
	}
	return product
}

func (c conjunction) kinds() kinds {
	allowed := allKinds
	for _, part := range c {
		allowed &= part.kinds
	}
	return allowed
}

// shapeOf gives the same shape for the same parts in any order, so that a recursive schema has a finite number.
func (r *resolver) shapeOf(parts conjunction) *shape {
	ids := make([]uint32, len(parts))
	for i, part := range parts {
		if r.ids[part] == 0 {
			r.ids[part] = uint32(len(r.ids) + 1)
		}
		ids[i] = r.ids[part]
	}
	slices.Sort(ids)
	key, _ := binary.Append(nil, binary.LittleEndian, ids) // It fails only for other types.
	s := r.shapesByIDs[string(key)]
	if s == nil {
		s = &shape{parts: parts}
		r.shapesByIDs[string(key)] = s
		r.shapes = append(r.shapes, s)
	}
	return s
}

// finish fills in all shapes, and those that they lead to, and finds out which kinds of value each can have.
func (r *resolver) finish() error {
	for i := 0; i < len(r.shapes) && r.affords(shapeCost); i++ {
		s := r.shapes[i]
		allowed := s.parts.kinds()
		s.pending = allowed & (arrayKind | objectKind)
		s.kinds = allowed &^ s.pending
		r.fillScalars(s)
		if allowed&arrayKind != 0 {
			r.fillArray(s)
		}
		if allowed&objectKind != 0 {
			r.fillObject(s)
		}
	}

	// What is still pending when nothing changes has no end, as a node that requires another node has none.
	// Most shapes come before those that they hold, so going backwards takes few rounds.
	for changed := true; changed && r.err == nil; {
		changed = false
		for _, s := range slices.Backward(r.shapes) {
			changed = r.affords(1) && r.settle(s) || changed
		}
	}
	return r.err
}

// settle moves an array or an object from pending to kinds once all that it needs can exist, and reports that.
func (r *resolver) settle(s *shape) bool {
	blocked := kinds(0)
	needs := func(kind kinds, u union) {
		if s.pending&kind != 0 && r.affords(len(u)) && u.isEmpty() {
			blocked |= kind
		}
	}
	if s.pending == 0 {
		return false
	}
	for _, item := range s.prefixItems[:min(len(s.prefixItems), s.itemCount.least)] {
		needs(arrayKind, item)
	}
	if s.itemCount.least > len(s.prefixItems) {
		needs(arrayKind, s.items)
	}
	for _, p := range s.properties {
		if r.affords(1) && p.isRequired {
			needs(objectKind, p.value)
		}
	}
	settled := s.pending &^ blocked
	s.kinds |= settled
	s.pending = blocked
	return settled != 0
}

func (r *resolver) fillScalars(s *shape) {
	s.length = anyCount
	var bounds []bound
	var format *element
	for _, part := range s.parts {
		s.length = s.length.within(part.length)
		bounds = append(bounds, part.bounds...)
		if part.format != nil && format != nil && part.format.token != format.token {
			s.kinds &^= stringKind // No string has two of the formats.
		}
		if part.format != nil {
			format = part.format
			s.format = formats[format.token.(string)]
		}
		if part.enum != nil {
			s.enum = r.common(s.enum, part.enum)
		}
	}

	if s.enum != nil {
		r.filterEnum(s, bounds)
		return
	}
	if s.length.least > s.length.most {
		s.kinds &^= stringKind
	}
	if s.kinds&stringKind != 0 && format != nil && s.length != anyCount && !r.isLoose {
		r.fail(format.errorf("cannot be enforced together with minLength or maxLength"))
	}
	if s.kinds&integerKind != 0 && len(bounds) > 0 && r.affords(boundCost*len(bounds)) {
		numbers := intervalWithin(bounds, s.kinds&fractionKind == 0)
		s.numbers = &numbers
		r.affords(numbers.high.BitLen() + numbers.low.BitLen())
		if numbers.isEmpty() {
			s.kinds &^= integerKind | fractionKind
		}
	}
}

// common returns a new list of the values of next that are also in earlier, unless that is nil.
func (r *resolver) common(earlier, next []scalar) []scalar {
	isEarlier := map[string]bool{}
	for _, value := range earlier {
		isEarlier[value.json] = true
	}
	values := []scalar{}
	for _, value := range next {
		if r.affords(value.cost()) && (earlier == nil || isEarlier[value.json]) {
			values = append(values, value)
		}
	}
	return values
}

// filterEnum keeps the values that meet the other keywords, and the kinds that they have.
func (r *resolver) filterEnum(s *shape, bounds []bound) {
	s.enum = slices.DeleteFunc(s.enum, func(value scalar) bool {
		switch {
		case value.kind&s.kinds == 0 || !r.affords(len(bounds)):
			return true
		case value.kind == stringKind:
			hasFormat := s.format == nil || r.affords(formatCost) && s.format.Matches([]byte(value.text))
			return !hasFormat || !s.length.has(utf8.RuneCountInString(value.text))
		case value.number != nil:
			return slices.ContainsFunc(bounds, func(b bound) bool { return !b.admits(value.number) })
		}
		return false
	})
	s.kinds = 0
	for _, value := range s.enum {
		s.kinds |= value.kind
	}
}

// unionOver returns the values that meet the schema which pick takes from each of a shape's parts, if it takes one.
func (r *resolver) unionOver(s *shape, pick func(*keywords) *schema) union {
	if !r.affords(len(s.parts)) {
		return nil
	}
	schemas := make([]*schema, len(s.parts))
	for i, part := range s.parts {
		schemas[i] = pick(part)
	}
	return r.unionOf(schemas...)
}

func (r *resolver) fillArray(s *shape) {
	s.itemCount = anyCount
	prefixLength := 0
	for _, part := range s.parts {
		s.itemCount = s.itemCount.within(part.itemCount)
		prefixLength = max(prefixLength, len(part.prefixItems))
	}
	if s.itemCount.least > s.itemCount.most {
		s.pending &^= arrayKind
	}
	for i := range prefixLength {
		s.prefixItems = append(s.prefixItems, r.unionOver(s, func(part *keywords) *schema {
			if i < len(part.prefixItems) {
				return part.prefixItems[i]
			}
			return part.items
		}))
	}
	s.items = r.unionOver(s, func(part *keywords) *schema { return part.items })
}

func (r *resolver) fillObject(s *shape) {
	var listed, required []string
	var listsProperties, allowsOthers bool
	for _, part := range s.parts {
		if !r.affords(len(part.names) + len(part.required)) {
			return
		}
		listed = append(listed, part.names...)
		required = append(required, part.required...)
		listsProperties = listsProperties || part.properties != nil
		allowsOthers = allowsOthers || part.additional != nil
	}

	indexOf := map[string]int{}
	for _, name := range slices.Concat(listed, required) {
		_, isKnown := indexOf[name]
		if !r.affords(len(name)/bytesPerStep) || isKnown {
			continue
		}
		indexOf[name] = len(s.properties)
		value := r.unionOver(s, func(part *keywords) *schema { return cmp.Or(part.properties[name], part.additional) })
		s.properties = append(s.properties, property{name: name, value: value})
	}
	if r.err != nil {
		return
	}
	for _, name := range required {
		s.properties[indexOf[name]].isRequired = true
	}

	// Whoever lists properties, and says nothing of others, has no use for more. Leaving them out is valid too.
	if allowsOthers || !listsProperties {
		s.additional = r.unionOver(s, func(part *keywords) *schema { return part.additional })
	}
}
