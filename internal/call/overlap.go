package call

import (
	"cmp"
	"fmt"
	"slices"
)

// CheckOverlap returns an error if a destination shares memory with another
// operand. A state's destination may be the input state itself.
func (p *Problem) CheckOverlap() error {
	for _, destinations := range [...][]Operand{p.Values[Inputs:], p.Gradients[:Inputs]} {
		for i := range destinations {
			d := &destinations[i]
			if !d.present {
				continue
			}
			isState := i == len(destinations)-1
			for _, others := range [...][]Operand{p.Values[:Inputs], p.Gradients[Inputs:], destinations[:i]} {
				for j := range others {
					if err := d.Apart(&others[j], isState && &others[j] == &p.Values[State]); err != nil {
						return err
					}
				}
			}
		}
	}
	return nil
}

// Apart returns an error if the destination o shares memory with another operand. If
// it may be computed in place, it may also be that very operand.
func (o *Operand) Apart(other *Operand, inPlace bool) error {
	if o.overlaps(other) && !(inPlace && o.SameView(other)) {
		return fmt.Errorf("%w: %s shares memory with %s, want them apart", ErrOverlap, o.name, other.name)
	}
	return nil
}

// SameView reports whether two operands of one shape have each element in common.
func (o *Operand) SameView(other *Operand) bool {
	for axis, n := range o.shape {
		if n > 1 && o.stride[axis] != other.stride[axis] {
			return false
		}
	}
	return o.p == other.p
}

// A term is step·x for a whole x from 0 to last.
type term struct{ step, last int64 }

// overlaps reports, exactly, whether two operands have a byte in common.
//
// Counting forwards from o's first byte and backwards from the other's last, a
// common byte is a choice of indices whose steps add up to the distance between
// the two.
func (o *Operand) overlaps(other *Operand) bool {
	first, end := uintptr(o.p), uintptr(other.p)+other.bytes
	if o.bytes == 0 || other.bytes == 0 || end <= first || first+o.bytes <= uintptr(other.p) {
		return false
	}
	terms := make([]term, 0, 2*maxRank+1)
	terms = append(terms, term{1, int64(o.size + other.size - 2)})
	for _, x := range [...]*Operand{o, other} {
		for axis, n := range x.shape {
			if n == 1 {
				continue
			}
			// Merging equal steps is what makes slices of one buffer quick to tell apart.
			step := int64(x.stride[axis] * x.size)
			if i := slices.IndexFunc(terms, func(t term) bool { return t.step == step }); i >= 0 {
				terms[i].last += int64(n - 1)
			} else {
				terms = append(terms, term{step, int64(n - 1)})
			}
		}
	}
	slices.SortFunc(terms, func(a, b term) int { return cmp.Compare(b.step, a.step) })
	return reachable(terms, int64(end-1-first))
}

// reachable reports whether the terms, largest step first, can add up to target.
func reachable(terms []term, target int64) bool {
	if len(terms) == 0 {
		return target == 0
	}
	var rest int64
	for _, t := range terms[1:] {
		rest += t.step * t.last
	}
	t := terms[0]
	for x := min(target/t.step, t.last); x >= 0 && target-x*t.step <= rest; x-- {
		if reachable(terms[1:], target-x*t.step) {
			return true
		}
	}
	return false
}
