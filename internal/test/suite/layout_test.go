package suite

import (
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/linattn/linattn/gla"
	"github.com/linattn/linattn/internal/check/rules"
	"github.com/linattn/linattn/internal/check/synth"
	"github.com/linattn/linattn/internal/check/verify"
	"github.com/linattn/linattn/internal/rule"
	"github.com/linattn/linattn/internal/simd"
	"github.com/linattn/linattn/internal/test/testkit"
	"github.com/linattn/linattn/tensor"
)

// A layout moves tensors into guarded memory.
type layout struct {
	*testing.T
	order  [4]int // the axes from outermost to innermost
	margin int    // NaNs around the last axis
	atEnd  bool

	padding []func() int // each returns how many of a tensor's margins were overwritten
}

func place[E tensor.Float](l *layout, x *tensor.Tensor[E]) *tensor.Tensor[E] {
	if x == nil {
		return nil
	}
	last := x.Rank() - 1
	order := slices.DeleteFunc(slices.Clone(l.order[:]), func(axis int) bool { return axis > last })
	var stored, back []int
	for i, axis := range order {
		stored, back = append(stored, x.Dim(axis)), append(back, slices.Index(order, i))
	}
	stored[back[last]] += 2 * l.margin
	background := poisoned[E](stored...).Data()
	memory := testkit.Guarded[E](l, len(background), l.atEnd)
	copy(memory, background)
	whole, err := tensor.FromSlice(memory, stored...)
	require.NoError(l, err)
	view := whole.Permute(back...).Slice(last, l.margin, l.margin+x.Dim(last))

	for i, value := range x.Data() {
		offset := 0
		for axis := last; axis >= 0; axis-- {
			offset, i = offset+i%x.Dim(axis)*view.Stride(axis), i/x.Dim(axis)
		}
		view.Raw()[offset] = value
	}
	l.padding = append(l.padding, func() int {
		numbers := slices.DeleteFunc(tensor.Convert[float64](whole).Data(), math.IsNaN)
		return len(numbers) - len(x.Data())
	})
	return view
}

// requireLayout requires the same bits from arguments that are laid out another way.
func requireLayout[E gla.Element](l layout, wide inputs, wideGrad outputs) {
	in, grad := synth.As[E](wide, wideGrad)
	want := run(l, in, grad, rule.Options{})
	out, d := destinations(in)
	stored, other := func(x *tensor.Tensor[E]) *tensor.Tensor[E] { return place(&l, x) }, func(x *floats) *floats { return place(&l, x) }
	in, d = rule.Map(in, stored, other), rule.Map(d, stored, other)
	grad.O, grad.State, out.O, out.State = stored(grad.O), other(grad.State), stored(out.O), other(out.State)
	requireSameResults(l, want, runInto(l, out, d, in, grad, rule.Options{}), l.order)
	for _, overwritten := range l.padding {
		require.Zero(l, overwritten())
	}
}

func TestStridedViews(t *testing.T) {
	eachArrangement(t, bothWidths, func(t *testing.T, in inputs, grad outputs) {
		for _, order := range [][4]int{{0, 1, 2, 3}, {0, 2, 1, 3}, {0, 1, 3, 2}, {3, 2, 0, 1}} {
			requireLayout[float32](layout{T: t, order: order, margin: 1}, in, grad)
		}
		requireLayout[tensor.BFloat16](layout{T: t, order: [4]int{2, 3, 1, 0}, margin: 1}, in, grad)
	})
}

func TestGuardPagesAtEveryTail(t *testing.T) {
	eachRuleAndSet(t, func(t *testing.T, op *rule.Rule, set simd.Set) {
		for n := 1; n <= 35; n += unlessShort(1, 3) {
			for _, length := range []int{1, 1 + n} {
				in, grad := synth.Spec{Rule: op, Norm: true, T: length, H: 1, K: n, V: 36 - n, Gate: bothWidths[(n+length/3)%2], State: true}.Make()
				for _, atEnd := range []bool{false, true} {
					l := layout{T: t, order: [4]int{0, 1, 2, 3}, atEnd: atEnd}
					requireLayout[float32](l, in, grad)
					requireLayout[tensor.BFloat16](l, in, grad)
					requireLayout[tensor.Float16](l, in, grad)
				}
			}
		}
	})
}

func TestSlicesOfOneBufferDoNotOverlap(t *testing.T) {
	in, grad := synth.Spec{Rule: rules.GLA, B: 2, T: 20, H: 2, K: 8, V: 8, Gate: synth.Key}.Make()
	fused := poisoned[float32](2, 20, 2, 5*8)
	part := func(i int) *floats { return fused.Slice(3, 8*i, 8*i+8) }
	for row := range 2 * 20 * 2 {
		copy(fused.Data()[row*5*8:], in.Q.Data()[row*8:][:8])
	}
	want := run(t, in, grad, rule.Options{})
	in.Q = part(0)
	got := runInto(t, outputs{O: part(1)}, gradients{Q: part(2), K: part(3), G: part(4)}, in, grad, rule.Options{})
	require.Contains(t, got, verify.DG)
	requireSameResults(t, want, got)
}
