package grammar

import (
	"errors"
	"fmt"

	"github.com/linattn/linattn/internal/checkpoint/untrusted"
)

// These are the limits on a schema.
const (
	maxSchemaBytes = 1 << 20
	maxValues      = 100_000 // of JSON
	maxNumberBytes = 100

	// maxRivals limits the branches of unions that share a type with another branch, since a matcher may have to
	// follow them all at once. Enums and constants do not count, as few tokens fit them.
	maxRivals = 256

	// maxSteps limits the work of resolving a schema. A step takes roughly 100 ns.
	maxSteps = 500_000

	memoryPerStep = 50 // bytes, roughly
)

// These are the steps that things cost.
const (
	schemaCost   = 8
	shapeCost    = 16
	boundCost    = 64
	formatCost   = 128 // of checking a constant
	bytesPerStep = 16  // of a name or a constant
)

var errTooComplex = fmt.Errorf("its parts, or the combinations of its unions, are %w", untrusted.ErrLimit)

// A Budget limits the work on one or more schemas together. The zero value is unspent.
type Budget struct {
	_     struct{}
	spent int
}

func (b *Budget) spend(steps int) { b.spent = min(b.spent+min(steps, maxSteps), maxSteps) }
func (b *Budget) isSpent() bool   { return b.spent == maxSteps }

// Bytes returns about how much memory the results of the work take.
func (b *Budget) Bytes() int { return b.spent * memoryPerStep }

// Compile returns a grammar for JSON values that meet a JSON Schema of draft 2020-12. A keyword that it cannot
// enforce is an error, and so is a schema that no value meets. docs/schemas.md lists the keywords and the limits.
func Compile(schemaJSON []byte) (*Grammar, error) {
	var budget Budget
	values, err := resolve(schemaJSON, allKinds, false, &budget)
	if err != nil {
		return nil, fmt.Errorf("schema: %w", err)
	}
	w := newWriter()
	g := w.union(values)
	if err := w.checkRivals(); err != nil {
		return nil, fmt.Errorf("schema: %w", err)
	}
	return &Grammar{node: g.node, bytes: budget.Bytes()}, nil
}

// resolve returns those of a schema's values that have one of some kinds.
func resolve(schemaJSON []byte, allowed kinds, isLoose bool, budget *Budget) (union, error) {
	root, err := readDocument(schemaJSON)
	if err != nil {
		return nil, err
	}
	reader := &reader{root: root, isLoose: isLoose, budget: budget, schemas: map[*element]*schema{}}
	s, err := reader.schema(root)
	if err != nil {
		return nil, err
	}

	r := &resolver{
		isLoose:      isLoose,
		budget:       budget,
		alternatives: map[*schema][]conjunction{},
		ids:          map[*keywords]uint32{},
		shapesByIDs:  map[string]*shape{},
	}
	values := r.unionOf(s, newSchema(allowed))
	overlaps := make([]union, len(reader.oneOfs))
	for i, o := range reader.oneOfs {
		overlaps[i] = r.overlapOf(o)
	}
	if err := r.finish(); err != nil {
		return nil, err
	}
	for i, overlap := range overlaps {
		if !overlap.isEmpty() {
			return nil, reader.oneOfs[i].keyword.errorf("cannot be enforced, since a value can meet two of its " +
				`branches. "anyOf" allows that`)
		}
	}
	if values.isEmpty() {
		return nil, errors.New("no value meets it")
	}
	return values, nil
}

// overlapOf returns the values that meet two branches of a oneOf, and the keywords beside it.
func (r *resolver) overlapOf(o oneOf) union {
	beside := &schema{own: o.parent.own}
	var overlap union
	for i, first := range o.branches {
		for _, second := range o.branches[:i] {
			if !r.affords(1) {
				return nil
			}
			overlap = append(overlap, r.unionOf(beside, first, second)...)
		}
	}
	return overlap
}
