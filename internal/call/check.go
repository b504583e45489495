package call

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
)

// The sentinels that packages gla and delta export and document.
var (
	ErrShape   = errors.New("wrong shape")
	ErrOffsets = errors.New("bad offsets")
	ErrOption  = errors.New("option out of range")
	ErrOverlap = errors.New("overlapping tensors")
	ErrGate    = errors.New("illegal gate")
	ErrBeta    = errors.New("illegal β")
)

// An input without elements can claim any other dimensions, so the limits on
// what a call must allocate are explicit.
const (
	maxDim      = 1 << 16                    // K, V and the head counts
	maxHeadSize = 1 << 26                    // K·V
	maxStates   = min(1<<31, math.MaxInt/16) // N·H·K·V
	maxOutput   = min(1<<40, math.MaxInt/16) // elements of O
)

// Check checks everything about the operands that are bound, but their values and overlaps.
func (p *Problem) Check() error {
	for _, check := range [...]func(*Problem) error{checkDimensions, checkOffsets, checkLimits, checkShapes, checkGradients, checkOptions} {
		if err := check(p); err != nil {
			return err
		}
	}
	return nil
}

// checkDimensions reads the dimensions from Q, K and V.
func checkDimensions(p *Problem) error {
	q, k, v := &p.Values[Q], &p.Values[K], &p.Values[V]
	if p.Pooled && !q.present && !p.Values[O].present {
		q = k
	}
	for id, o := range [...]*Operand{Q: q, K: k, V: v} {
		if id == int(Q) && o == k {
			continue
		}
		axes := table[id].axes
		if o.rank != 4 {
			return o.mismatch(axes)
		}
		if heads, width := o.shape[2], o.shape[3]; min(heads, width) < 1 || max(heads, width) > maxDim {
			return o.mismatch(fmt.Sprintf("%s with the last two from 1 to %d", axes, maxDim))
		}
	}
	p.B, p.T, p.Hq, p.K = q.shape[0], q.shape[1], q.shape[2], q.shape[3]
	p.Hk, p.H, p.V = k.shape[2], v.shape[2], v.shape[3]
	p.Ho, p.GateWidth = max(p.Hq, p.H), 1
	if p.Values[G].rank == 4 {
		p.GateWidth = p.K
	}
	if err := cmp.Or(p.checkShape(K, k), p.checkShape(V, v)); err != nil {
		return err
	}
	if p.H%p.Hk != 0 {
		return fmt.Errorf("%w: K has %d heads, want a divisor of the %d heads of V", ErrShape, p.Hk, p.H)
	}
	if p.Ho%min(p.Hq, p.H) != 0 {
		return fmt.Errorf("%w: Q has %d heads, want a divisor or a multiple of the %d heads of V", ErrShape, p.Hq, p.H)
	}
	return nil
}

func checkOffsets(p *Problem) error {
	if p.N = p.B; p.Offsets == nil {
		return nil
	}
	if p.N = len(p.Offsets) - 1; p.B != 1 {
		return fmt.Errorf("%w: Offsets is set and B is %d, want 1", ErrOffsets, p.B)
	}
	return CheckOffsets(p.Offsets, p.T)
}

// CheckOffsets checks that offsets divide so many tokens into sequences.
func CheckOffsets(offsets []int, tokens int) error {
	switch last := len(offsets) - 1; {
	case last < 0:
		return fmt.Errorf("%w: Offsets is empty, want nil or 0 … T", ErrOffsets)
	case offsets[0] != 0:
		return fmt.Errorf("%w: Offsets[0] is %d, want 0", ErrOffsets, offsets[0])
	case offsets[last] != tokens:
		return fmt.Errorf("%w: Offsets[%d] is %d, want the last to be T = %d", ErrOffsets, last, offsets[last], tokens)
	}
	for i, next := range offsets[1:] {
		if next < offsets[i] {
			return fmt.Errorf("%w: Offsets[%d] is %d, want at least the %d before it", ErrOffsets, i+1, next, offsets[i])
		}
	}
	return nil
}

// CheckWorkers checks a number of workers.
func CheckWorkers(workers int) error {
	if workers < 0 {
		return fmt.Errorf("%w: Workers is %d, want at least 1, or 0 for GOMAXPROCS", ErrOption, workers)
	}
	return nil
}

func checkLimits(p *Problem) error {
	head := float64(p.K) * float64(p.V)
	if head > maxHeadSize || !p.Pooled && float64(p.N)*float64(p.H)*head > maxStates {
		return fmt.Errorf("%w: State would be [%d %d %d %d], want at most %d elements a head and %d in all",
			ErrShape, p.N, p.H, p.K, p.V, maxHeadSize, int64(maxStates))
	}
	if float64(max(p.B, 1))*float64(max(p.T, 1))*float64(p.Ho)*float64(p.V) > maxOutput {
		return fmt.Errorf("%w: O would be [%d %d %d %d], want at most %d elements",
			ErrShape, p.B, p.T, p.Ho, p.V, int64(maxOutput))
	}
	return nil
}

func checkShapes(p *Problem) error {
	for id := range IDs {
		o := &p.Values[id]
		if !o.present && (id != Q && table[id].required && p.Rule.Has(id) || id == State && p.Pooled) {
			return o.mismatch(table[id].axes)
		}
		if err := p.checkShape(id, o); err != nil {
			return err
		}
	}
	return nil
}

// checkShape returns an error if o is present, and not shaped as the operand id.
func (p *Problem) checkShape(id ID, o *Operand) error {
	axes := table[id].axes
	switch id {
	case Q, K, A, B:
		return o.want(axes, p.B, p.T, p.Heads(id), p.K)
	case V, O:
		return o.want(axes, p.B, p.T, p.Heads(id), p.V)
	case Beta:
		return o.want(axes, p.B, p.T, p.H)
	case G:
		if o.present && !o.is(p.B, p.T, p.H) && !o.is(p.B, p.T, p.H, p.K) {
			return o.mismatch(fmt.Sprintf("[%d %d %d] = [B T H] or [%[1]d %d %d %d] = [B T H K]", p.B, p.T, p.H, p.K))
		}
		return nil
	case Gamma:
		return o.want(axes, p.H)
	}
	if p.Pooled {
		return o.want("[slots H K V]", o.shape[0], p.H, p.K, p.V)
	}
	return o.want(axes, p.N, p.H, p.K, p.V)
}

// checkGradients checks the shapes of those at the outputs, and that each of the
// others has an input and its shape.
func checkGradients(p *Problem) error {
	if err := cmp.Or(p.checkShape(O, &p.Gradients[O]), p.checkShape(FinalState, &p.Gradients[FinalState])); err != nil {
		return err
	}
	for id := range Inputs {
		in, grad := &p.Values[id], &p.Gradients[id]
		if grad.present && !in.present {
			return grad.mismatch("nil because the input " + in.name + " is nil")
		}
		if err := grad.want("the shape of its input", in.shape[:in.rank]...); err != nil {
			return err
		}
	}
	return nil
}

func checkOptions(p *Problem) error {
	if !(0 <= p.NormEpsilon && p.NormEpsilon <= math.MaxFloat64) {
		return fmt.Errorf("%w: NormEpsilon is %v, want a positive finite number, or 0 for no norm", ErrOption, p.NormEpsilon)
	}
	if !(math.Abs(p.Scale) <= math.MaxFloat32) {
		return fmt.Errorf("%w: Scale is %v, want a finite float32, or 0 for 1/√K", ErrOption, p.Scale)
	}
	if p.Scale == 0 {
		p.Scale = 1 / math.Sqrt(float64(p.K))
	}
	return nil
}

func (o *Operand) is(shape ...int) bool {
	return o.rank == len(shape) && slices.Equal(o.shape[:o.rank], shape)
}

// Require returns an error unless o is present with this shape, in which Any stands
// for any length. axes says what they mean.
func (o *Operand) Require(axes string, shape ...int) error {
	var want [maxRank]int
	for axis, n := range shape {
		if want[axis] = n; n == Any {
			want[axis] = o.shape[axis]
		}
	}
	if o.rank != len(shape) {
		return o.mismatch(axes)
	}
	return o.want(axes, want[:len(shape)]...)
}

// Any is a length for [Operand.Require].
const Any = -1

// want returns an error if o is present with another shape.
func (o *Operand) want(meaning string, shape ...int) error {
	if !o.present || o.is(shape...) {
		return nil
	}
	return o.mismatch(fmt.Sprintf("%v = %s", slices.Clone(shape), meaning))
}

func (o *Operand) mismatch(want string) error {
	var got string
	switch {
	case !o.present:
		got = "is nil"
	case o.rank == 0 && o.bytes == 0:
		got = "is a zero-value tensor"
	case o.rank > maxRank:
		got = fmt.Sprintf("has %d axes", o.rank)
	default:
		got = fmt.Sprint("has shape ", slices.Clone(o.shape[:o.rank]))
	}
	return fmt.Errorf("%w: %s %s, want %s", ErrShape, o.name, got, want)
}
