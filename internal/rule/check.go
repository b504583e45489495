package rule

import (
	"cmp"
	"fmt"
	"math"

	"github.com/linattn/linattn/internal/operand"
)

// An input without elements can claim any other dimensions, so the limits on what a call
// must allocate are explicit.
const (
	maxDim      = 1 << 16                    // of a width or a count of heads
	maxHeadSize = 1 << 26                    // elements of one state
	maxStates   = min(1<<31, math.MaxInt/16) // elements of all states
	maxOutput   = min(1<<40, math.MaxInt/16) // elements of O
)

// Check reads the dimensions of the call, and checks everything about its arguments except
// the values in its tensors and their overlaps.
func (p *Problem) Check() error {
	// Each of these relies on the ones before it.
	checks := [...]func(*Problem) error{
		readDimensions, checkHeads, readSequences, checkCache, checkStateLimits, checkOutputLimit,
		checkShapes, checkGradients, checkScalars,
	}
	for _, check := range checks {
		if err := check(p); err != nil {
			return err
		}
	}
	return nil
}

// needsQueries is false for a call that only updates a pool, and was given no Q.
func (p *Problem) needsQueries() bool {
	return !p.Pooled || p.Values[O].Present() || p.Values[Q].Present()
}

// readDimensions reads the dimensions from Q, K and V. A rule's own axes read theirs from its
// own vectors.
func readDimensions(p *Problem) error {
	queries := Q
	if !p.needsQueries() {
		queries = K
	}
	if err := cmp.Or(p.checkVector(queries), p.checkVector(K), p.checkVector(V)); err != nil {
		return err
	}
	for id := Own; id < Vectors && p.Rule.Has(id); id++ {
		if err := p.checkVector(id); err != nil {
			return err
		}
	}
	q, k, v := &p.Values[queries], &p.Values[K], &p.Values[V]
	p.B, p.T = q.Dim(0), q.Dim(1)
	p.Hq, p.K = q.Dim(2), q.Dim(3)
	p.Tk, p.Hk = k.Dim(1), k.Dim(2)
	p.H, p.V = v.Dim(2), v.Dim(3)
	p.Ho = max(p.Hq, p.H)
	p.GateWidth = max(p.Values[G].Dim(3), 1)
	return cmp.Or(p.checkShape(K, k), p.checkShape(V, v))
}

// checkVector checks that dimensions can be read from one of the tokens' vectors.
func (p *Problem) checkVector(id ID) error {
	o, axes := &p.Values[id], p.Rule.Operands[id].axisNames
	if o.Rank() != 4 {
		return o.Mismatch(axes)
	}
	heads, width := o.Dim(2), o.Dim(3)
	if min(heads, width) < 1 || max(heads, width) > maxDim {
		return o.Mismatch(fmt.Sprintf("%s with the last two from 1 to %d", axes, maxDim))
	}
	return nil
}

func checkHeads(p *Problem) error {
	if p.H%p.Hk != 0 {
		return fmt.Errorf("%w: K has %d heads, want a divisor of the %d heads of V", operand.ErrShape, p.Hk, p.H)
	}
	if p.Ho%min(p.Hq, p.H) != 0 {
		return fmt.Errorf("%w: Q has %d heads, want a divisor or a multiple of the %d heads of V",
			operand.ErrShape, p.Hq, p.H)
	}
	return nil
}

func readSequences(p *Problem) error {
	if p.Offsets == nil {
		p.N = p.B
		return nil
	}
	if p.B != 1 {
		return fmt.Errorf("%w: Offsets is set and B is %d, want 1", operand.ErrOffsets, p.B)
	}
	p.N = len(p.Offsets) - 1
	return operand.CheckOffsets(p.Offsets, p.T)
}

// checkStateLimits multiplies in float64, which cannot overflow.
func checkStateLimits(p *Problem) error {
	if !p.Rule.Has(State) {
		return nil
	}
	axes := p.Rule.Operands[State].Axes
	headSize := float64(axes[2].Length(p)) * float64(axes[3].Length(p))
	states := float64(p.N) * float64(p.H) * headSize
	if p.Pooled {
		states = 0 // the caller has already allocated them
	}
	if headSize > maxHeadSize || states > maxStates {
		return fmt.Errorf("%w: State would be %v, want at most %d elements a head and %d in all",
			operand.ErrShape, p.Shape(State), maxHeadSize, int64(maxStates))
	}
	return nil
}

func checkOutputLimit(p *Problem) error {
	tokens := float64(max(p.B, 1)) * float64(max(p.T, 1))
	if tokens*float64(p.Ho)*float64(p.V) > maxOutput {
		return fmt.Errorf("%w: O would be %v, want at most %d elements", operand.ErrShape, p.Shape(O), int64(maxOutput))
	}
	return nil
}

func checkShapes(p *Problem) error {
	for id := range IDs {
		o := &p.Values[id]
		if !o.Present() && p.requires(id) {
			return o.Mismatch(p.describe(id).axisNames)
		}
		if err := p.checkShape(id, o); err != nil {
			return err
		}
	}
	return nil
}

func (p *Problem) requires(id ID) bool {
	switch id {
	case Q:
		return p.needsQueries()
	case State:
		return p.Pooled
	}
	return p.describe(id).Required
}

// checkShape returns an error if o is present, and not shaped as the operand id.
func (p *Problem) checkShape(id ID, o *operand.Operand) error {
	if !o.Present() {
		return nil
	}
	if !p.Rule.Has(id) {
		return o.Mismatch("nil because the rule has no such operand")
	}
	d := p.Rule.Operands[id]
	if p.fits(d, o) {
		return nil
	}

	shape := p.Shape(id)
	switch {
	case d.OptionalLastAxis:
		last := len(shape) - 1
		short := fmt.Sprintf("%v = %s", shape[:last], nameAxes(d.Axes[:last]))
		return o.Mismatch(fmt.Sprintf("%s or %v = %s", short, shape, d.axisNames))
	case p.countsSlots(d.Axes[0]):
		shape[0] = o.Dim(0)
		return o.Allow(nameAxes(append([]*Axis{{Name: "slots"}}, d.Axes[1:]...)), shape...)
	}
	return o.Allow(d.axisNames, shape...)
}

// fits reports whether o has a shape that a description allows.
func (p *Problem) fits(d *Description, o *operand.Operand) bool {
	omitsLastAxis := d.OptionalLastAxis && o.Rank() == len(d.Axes)-1
	if o.Rank() != len(d.Axes) && !omitsLastAxis {
		return false
	}
	for n, axis := range d.Axes[:o.Rank()] {
		if o.Dim(n) != axis.Length(p) && !p.countsSlots(axis) {
			return false
		}
	}
	return true
}

// countsSlots reports whether an axis is the first of a pool, which may have any length.
func (p *Problem) countsSlots(axis *Axis) bool { return p.Pooled && axis == Sequences }

// checkGradients checks the shapes of the gradients at the outputs, and that each of the
// others has an input and its shape.
func checkGradients(p *Problem) error {
	for id := Inputs; id < IDs; id++ {
		if err := p.checkShape(id, &p.Gradients[id]); err != nil {
			return err
		}
	}
	for id := range Inputs {
		in, gradient := &p.Values[id], &p.Gradients[id]
		if gradient.Present() && !in.Present() {
			return gradient.Mismatch("nil because the input " + in.Name() + " is nil")
		}
		if err := gradient.AllowLike("the shape of its input", in); err != nil {
			return err
		}
	}
	return nil
}

// checkScalars writes each condition so that NaN fails it.
func checkScalars(p *Problem) error {
	legalEpsilon := 0 <= p.NormEpsilon && p.NormEpsilon <= math.MaxFloat64
	if !legalEpsilon {
		return fmt.Errorf("%w: NormEpsilon is %v, want a positive finite number, or 0 for no norm",
			operand.ErrOption, p.NormEpsilon)
	}
	legalScale := math.Abs(p.Scale) <= math.MaxFloat32
	if !legalScale {
		return fmt.Errorf("%w: Scale is %v, want a finite float32, or 0 for 1/√K", operand.ErrOption, p.Scale)
	}
	if p.Scale == 0 {
		p.Scale = 1 / math.Sqrt(float64(p.K))
	}
	return nil
}

// checkOverlap returns an error if a destination shares memory with another operand.
func (p *Problem) checkOverlap() error {
	outputs, inputGradients := p.Values[Inputs:], p.Gradients[:Inputs]
	return cmp.Or(p.checkDestinations(outputs), p.checkDestinations(inputGradients))
}

func (p *Problem) checkDestinations(destinations []operand.Operand) error {
	for i := range destinations {
		dst := &destinations[i]
		if !dst.Present() {
			continue
		}
		isState := dst == &p.Values[FinalState] || dst == &p.Gradients[State]
		for _, others := range [...][]operand.Operand{p.Values[:Inputs], p.Gradients[Inputs:], destinations[:i]} {
			for j := range others {
				other := &others[j]
				inPlace := isState && other == &p.Values[State] && dst.SameView(other)
				if inPlace {
					continue
				}
				if err := dst.Apart(other); err != nil {
					return err
				}
			}
		}
	}
	return nil
}
