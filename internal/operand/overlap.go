package operand

import (
	"cmp"
	"fmt"
	"slices"
)

// Apart returns an error if the destination o shares memory with another operand.
func (o *Operand) Apart(other *Operand) error {
	if o.overlaps(other) {
		return fmt.Errorf("%w: %s shares memory with %s, want them apart", ErrOverlap, o.name, other.name)
	}
	return nil
}

// ApartOrSame is like [Operand.Apart] for a result that can be computed in place, and so may
// also be the very same view as the other operand.
func (o *Operand) ApartOrSame(other *Operand) error {
	if o.SameView(other) {
		return nil
	}
	return o.Apart(other)
}

// SameView reports whether two operands of one shape have each element in common.
func (o *Operand) SameView(other *Operand) bool {
	for axis, length := range o.shape {
		if length > 1 && o.stride[axis] != other.stride[axis] {
			return false
		}
	}
	return o.data == other.data
}

// A term is step·x bytes, for any whole x from 0 to last.
type term struct{ step, last int64 }

// overlaps reports, exactly, whether two operands have a byte in common.
//
// Count forwards from o's first byte, and backwards from the other's last. The two counts
// meet at a common byte, if there is a choice of indices whose steps add up to the distance
// between those two starting points.
func (o *Operand) overlaps(other *Operand) bool {
	if o.bytes == 0 || other.bytes == 0 {
		return false
	}
	start, otherStart := uintptr(o.data), uintptr(other.data)
	end, otherEnd := start+o.bytes, otherStart+other.bytes
	if otherEnd <= start || end <= otherStart {
		return false
	}

	terms := make([]term, 0, 2*MaxRank+1)
	withinElements := term{step: 1, last: int64(o.elementSize - 1 + other.elementSize - 1)}
	terms = append(terms, withinElements)
	terms = o.appendTerms(terms)
	terms = other.appendTerms(terms)
	slices.SortFunc(terms, func(a, b term) int { return cmp.Compare(b.step, a.step) })
	return reachable(terms, int64(otherEnd-1-start))
}

// appendTerms adds a term for each axis. It merges terms with equal steps, which is what
// makes interleaved slices of one buffer quick to tell apart.
func (o *Operand) appendTerms(terms []term) []term {
	for axis, length := range o.shape {
		if length == 1 {
			continue
		}
		next := term{step: int64(o.stride[axis] * o.elementSize), last: int64(length - 1)}
		twin := slices.IndexFunc(terms, func(t term) bool { return t.step == next.step })
		if twin >= 0 {
			terms[twin].last += next.last
		} else {
			terms = append(terms, next)
		}
	}
	return terms
}

// reachable reports whether the terms, largest step first, can add up to target.
func reachable(terms []term, target int64) bool {
	if len(terms) == 0 {
		return target == 0
	}
	first, rest := terms[0], terms[1:]
	var reachOfRest int64
	for _, t := range rest {
		reachOfRest += t.step * t.last
	}
	for x := min(target/first.step, first.last); x >= 0; x-- {
		remainder := target - x*first.step
		if remainder > reachOfRest {
			return false
		}
		if reachable(rest, remainder) {
			return true
		}
	}
	return false
}
