package grammar

import (
	"encoding/json"
	"errors"
	"maps"
	"math/big"
	"slices"
	"strconv"
	"strings"
)

// kinds is a set of the types of JSON.
type kinds uint8

const (
	nullKind kinds = 1 << iota
	booleanKind
	integerKind
	fractionKind // a number that is no integer
	stringKind
	arrayKind
	objectKind

	allKinds = objectKind<<1 - 1
)

var kindsByName = map[string]kinds{
	"null":    nullKind,
	"boolean": booleanKind,
	"integer": integerKind,
	"number":  integerKind | fractionKind,
	"string":  stringKind,
	"array":   arrayKind,
	"object":  objectKind,
}

// annotations are the keywords that rule no value out. So is any that starts with "x-".
var annotations = []string{
	"$comment", "$defs", "$schema", "contentEncoding", "contentMediaType", "default", "definitions", "deprecated",
	"description", "discriminator", "example", "examples", "readOnly", "title", "writeOnly",
}

// A schema is what a value must meet: its own keywords, and one branch of each of its unions.
type schema struct {
	own    keywords
	unions [][]*schema // a reference, or a part of allOf, is a union of one
}

// keywords are the demands that a schema makes by itself.
type keywords struct {
	kinds kinds
	enum  []scalar // nil if there is none

	length span
	format *element
	bounds []bound

	prefixItems []*schema
	items       *schema
	itemCount   span

	names      []string // of the properties, in their order
	properties map[string]*schema
	required   []string
	additional *schema
}

// A span is the counts from least to most.
type span struct{ least, most int }

var anyCount = span{most: Unlimited}

func (s span) has(count int) bool { return s.least <= count && count <= s.most }

func (s span) within(other span) span {
	return span{least: max(s.least, other.least), most: min(s.most, other.most)}
}

func newSchema(allowed kinds) *schema {
	return &schema{own: keywords{kinds: allowed, length: anyCount, itemCount: anyCount}}
}

// A scalar is a value that is neither an array nor an object.
type scalar struct {
	kind   kinds
	json   string // the same for equal values
	text   string // of a string
	number *big.Rat
}

func (s scalar) cost() int { return 1 + len(s.json)/bytesPerStep }

// A reader turns the elements of a document into schemas. It reads only those that the root leads to.
type reader struct {
	root    *element
	isLoose bool // whether it passes over the keywords that it cannot enforce
	budget  *Budget
	schemas map[*element]*schema
	oneOfs  []oneOf
}

// A oneOf is read as anyOf, which is the same as long as no value meets two of its branches.
type oneOf struct {
	keyword  *element
	parent   *schema
	branches []*schema
}

func (r *reader) schema(e *element) (*schema, error) {
	if s := r.schemas[e]; s != nil {
		return s, nil
	}
	r.budget.spend(schemaCost)
	switch {
	case r.budget.isSpent():
		return nil, errTooComplex
	case e.token == false:
		return newSchema(0), nil
	case e.token != true && !e.isObject() && e == r.root:
		return nil, errors.New("it must be an object or a boolean")
	case e.token != true && !e.isObject():
		return nil, e.errorf("must be a schema, which is an object or a boolean")
	}
	s := newSchema(allKinds)
	r.schemas[e] = s
	for _, keyword := range e.children {
		err := r.readKeyword(s, keyword)
		if err != nil && !r.isLoose {
			return nil, err
		}
	}
	return s, nil
}

func (r *reader) list(e *element, read func(*element) (*schema, error)) ([]*schema, error) {
	if !e.isArray() || len(e.children) == 0 {
		return nil, e.errorf("must be a list that is not empty")
	}
	return readChildren(e, read)
}

func readChildren[T any](e *element, read func(*element) (T, error)) ([]T, error) {
	values := make([]T, len(e.children))
	for i, child := range e.children {
		var err error
		values[i], err = read(child)
		if err != nil {
			return nil, err
		}
	}
	return values, nil
}

// readKeyword leaves s as it was if there is an error.
func (r *reader) readKeyword(s *schema, e *element) (err error) {
	own := &s.own
	switch e.key {
	case "type":
		return own.readType(e)
	case "const":
		return r.readValues(s, []*element{e})
	case "enum":
		if !e.isArray() {
			return e.errorf("must be a list")
		}
		return r.readValues(s, e.children)
	case "$ref":
		return r.readReference(s, e)
	case "allOf", "anyOf", "oneOf":
		return r.readBranches(s, e)
	case "minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum":
		return own.readBound(e)
	case "minLength":
		return readCount(&own.length.least, e)
	case "maxLength":
		return readCount(&own.length.most, e)
	case "format":
		return own.readFormat(e)
	case "minItems":
		return readCount(&own.itemCount.least, e)
	case "maxItems":
		return readCount(&own.itemCount.most, e)
	case "prefixItems":
		own.prefixItems, err = r.list(e, r.schema)
	case "items":
		own.items, err = r.schema(e)
	case "properties":
		return own.readProperties(e, r.schema)
	case "required":
		if !e.isArray() {
			return e.errorf("must be a list of names")
		}
		own.required, err = readChildren(e, readName)
	case "additionalProperties":
		own.additional, err = r.schema(e)
	default:
		if !r.isHarmless(e) {
			return e.errorf("is a keyword that cannot be enforced")
		}
	}
	return err
}

func (r *reader) isHarmless(e *element) bool {
	switch e.key {
	case "$id": // Further in, it would change what references mean.
		return e.parent == r.root
	case "uniqueItems":
		return e.token == false
	}
	return slices.Contains(annotations, e.key) || strings.HasPrefix(e.key, "x-")
}

func readName(e *element) (string, error) {
	name, isString := e.token.(string)
	if !isString {
		return "", e.errorf("must be a string")
	}
	return name, nil
}

func readCount(dst *int, e *element) error {
	count, err := e.count()
	if err == nil {
		*dst = count
	}
	return err
}

func (k *keywords) readType(e *element) error {
	names := []*element{e}
	if e.isArray() {
		names = e.children
	}
	var allowed kinds
	for _, element := range names {
		name, _ := element.token.(string)
		if kindsByName[name] == 0 {
			return e.errorf("must name some of %s", namesIn(kindsByName))
		}
		allowed |= kindsByName[name]
	}
	k.kinds = allowed
	return nil
}

func namesIn[V any](table map[string]V) string {
	return strings.Join(slices.Sorted(maps.Keys(table)), ", ")
}

func (k *keywords) readBound(e *element) error {
	value, err := e.number()
	if err != nil {
		return err
	}
	k.bounds = append(k.bounds, bound{
		value:       value,
		isUpper:     strings.HasSuffix(e.key, "aximum"),
		isExclusive: strings.HasPrefix(e.key, "exclusive"),
	})
	return nil
}

func (k *keywords) readFormat(e *element) error {
	name, _ := e.token.(string)
	if formats[name] == nil {
		return e.errorf("is %.100q, and only these can be enforced: %s", name, namesIn(formats))
	}
	k.format = e
	return nil
}

func (k *keywords) readProperties(e *element, read func(*element) (*schema, error)) error {
	if !e.isObject() {
		return e.errorf("must be an object")
	}
	schemas, err := readChildren(e, read)
	if err != nil {
		return err
	}
	k.properties = map[string]*schema{}
	for i, child := range e.children {
		k.names = append(k.names, child.key)
		k.properties[child.key] = schemas[i]
	}
	return nil
}

func (r *reader) readReference(s *schema, e *element) error {
	reference, _ := e.token.(string)
	target := r.root.find(reference)
	if target == nil {
		return e.errorf("is %.100q, which points to nothing within the schema", reference)
	}
	referred, err := r.schema(target)
	if err != nil {
		return err
	}
	s.unions = append(s.unions, []*schema{referred})
	return nil
}

func (r *reader) readBranches(s *schema, e *element) error {
	branches, err := r.list(e, r.schema)
	if err != nil {
		return err
	}
	if e.key == "allOf" {
		s.unions = slices.AppendSeq(s.unions, slices.Chunk(branches, 1))
		return nil
	}
	s.unions = append(s.unions, branches)
	if e.key == "oneOf" && !r.isLoose {
		r.oneOfs = append(r.oneOfs, oneOf{keyword: e, parent: s, branches: branches})
	}
	return nil
}

// readValues holds s to one of some values. An array or an object among them becomes a schema that only it meets.
func (r *reader) readValues(s *schema, values []*element) error {
	enum := []scalar{}
	var branches []*schema
	for _, e := range values {
		if e.isArray() || e.isObject() {
			branch, err := r.containerSchema(e)
			if err != nil {
				return err
			}
			branches = append(branches, branch)
			continue
		}
		value, err := readScalar(e)
		if err != nil {
			return err
		}
		r.budget.spend(value.cost())
		if r.budget.isSpent() {
			return errTooComplex
		}
		enum = append(enum, value)
	}
	scalars := newSchema(allKinds &^ (arrayKind | objectKind))
	scalars.own.enum = enum
	s.unions = append(s.unions, append(branches, scalars))
	return nil
}

func (r *reader) containerSchema(e *element) (*schema, error) {
	constant := func(e *element) (*schema, error) {
		r.budget.spend(schemaCost)
		s := newSchema(allKinds)
		return s, r.readValues(s, []*element{e})
	}
	if e.isArray() {
		s := newSchema(arrayKind)
		s.own.itemCount = span{least: len(e.children), most: len(e.children)}
		var err error
		s.own.prefixItems, err = readChildren(e, constant)
		return s, err
	}
	s := newSchema(objectKind)
	err := s.own.readProperties(e, constant)
	s.own.required = s.own.names
	s.own.additional = newSchema(0)
	return s, err
}

func readScalar(e *element) (scalar, error) {
	switch token := e.token.(type) {
	case string:
		return scalar{kind: stringKind, json: quote(token), text: token}, nil
	case bool:
		return scalar{kind: booleanKind, json: strconv.FormatBool(token)}, nil
	case json.Number:
		number, err := e.number()
		if err != nil {
			return scalar{}, err
		}
		places, _ := number.FloatPrec()
		value := scalar{kind: fractionKind, json: number.FloatString(places), number: number}
		if number.IsInt() {
			value.kind = integerKind
		}
		return value, nil
	}
	return scalar{kind: nullKind, json: "null"}, nil
}
