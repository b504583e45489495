package suite

import (
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/linattn/linattn/gla"
	"github.com/linattn/linattn/internal/check/rules"
	"github.com/linattn/linattn/internal/check/synth"
	"github.com/linattn/linattn/internal/check/verify"
	"github.com/linattn/linattn/internal/rule"
	"github.com/linattn/linattn/internal/test/testkit"
	"github.com/linattn/linattn/tensor"
)

// A layout is a way to store tensors between two pages that fault when they are touched.
type layout struct {
	order  [4]int // the axes from outermost to innermost
	margin int    // NaNs at each end of the last axis
	atEnd  bool   // whether a tensor lies against the page after it, or the one before
}

var rowMajor = [4]int{0, 1, 2, 3}

// An arena holds tensors in one layout.
type arena struct {
	layout
	t        *testing.T
	resets   []func()      // each gives one tensor the elements that it started with
	checkers []func() bool // each reports whether one tensor's margins still hold NaNs
}

// place returns a copy of a contiguous tensor in the arena, or nil for nil.
func place[E tensor.Float](a *arena, x *tensor.Tensor[E]) *tensor.Tensor[E] {
	if x == nil {
		return nil
	}
	last := x.Rank() - 1
	padded := x.Shape()
	padded[last] += 2 * a.margin
	whole := guarded[E](a, padded)
	view := whole.Slice(last, a.margin, a.margin+x.Dim(last))
	assign(view, x)

	initial := slices.Clone(whole.Raw())
	a.resets = append(a.resets, func() { copy(whole.Raw(), initial) })
	a.checkers = append(a.checkers, func() bool {
		before := whole.Slice(last, 0, a.margin)
		after := whole.Slice(last, padded[last]-a.margin, padded[last])
		return allNaN(before) && allNaN(after)
	})
	return view
}

// guarded returns a tensor of NaNs whose axes are stored in the arena's order.
func guarded[E tensor.Float](a *arena, shape []int) *tensor.Tensor[E] {
	var storedShape []int
	storedAt := make([]int, len(shape))
	elements := 1
	for _, axis := range a.order {
		if axis < len(shape) {
			storedAt[axis] = len(storedShape)
			storedShape = append(storedShape, shape[axis])
			elements *= shape[axis]
		}
	}
	stored, err := tensor.FromSlice(testkit.Guarded[E](a.t, elements, a.atEnd), storedShape...)
	require.NoError(a.t, err)
	return fill(stored, nan).Permute(storedAt...)
}

// assign copies a contiguous tensor into a view of the same shape.
func assign[E tensor.Float](view, x *tensor.Tensor[E]) {
	copyFrom(view, 0, 0, x.Data())
}

// copyFrom copies data to the part of a view that starts at an offset, and spans the axes from one on.
func copyFrom[E tensor.Float](view *tensor.Tensor[E], axis, offset int, data []E) {
	length, stride := view.Dim(axis), view.Stride(axis)
	switch {
	case len(data) == 0:
	case axis == view.Rank()-1:
		for i, value := range data {
			view.Raw()[offset+i*stride] = value
		}
	default:
		each := len(data) / length
		for i := range length {
			copyFrom(view, axis+1, offset+i*stride, data[i*each:][:each])
		}
	}
}

func allNaN[E tensor.Float](x *tensor.Tensor[E]) bool {
	isNumber := func(value float64) bool { return !math.IsNaN(value) }
	return !slices.ContainsFunc(tensor.Convert[float64](x).Data(), isNumber)
}

func (a *arena) reset() {
	for _, reset := range a.resets {
		reset()
	}
}

func (a *arena) requireMarginsUntouched() {
	for _, untouched := range a.checkers {
		require.True(a.t, untouched(), "a margin was written in the layout %+v", a.layout)
	}
}

// requireLayouts requires the same bits from arguments that are laid out in other ways, on every
// instruction set.
func requireLayouts[E gla.Element](c callOf[E], layouts ...layout) {
	var want []verify.Results
	for _, c := range c.onEachSet() {
		want = append(want, c.run())
	}
	for _, l := range layouts {
		a := &arena{layout: l, t: c.t}
		placeVector := func(x *tensor.Tensor[E]) *tensor.Tensor[E] { return place(a, x) }
		placeOther := func(x *floats) *floats { return place(a, x) }
		placeResults := func(r rule.Results[E, float32]) rule.Results[E, float32] {
			return rule.Results[E, float32]{O: placeVector(r.O), State: placeOther(r.State)}
		}

		moved := c
		moved.in = rule.Map(c.in, placeVector, placeOther)
		moved.grad = placeResults(c.grad)
		dst := c.destinations()
		dst.d = rule.Map(dst.d, placeVector, placeOther)
		dst.out = placeResults(dst.out)

		for i, moved := range moved.onEachSet() {
			moved.requireSameResults(want[i], moved.runInto(dst))
			a.requireMarginsUntouched()
			a.reset()
		}
	}
}

func TestStridedViews(t *testing.T) {
	layouts := []layout{
		{order: [4]int{3, 2, 0, 1}, margin: 1},
		{order: [4]int{0, 2, 1, 3}, margin: 1},
		{order: [4]int{0, 1, 3, 2}, margin: 1},
		{order: rowMajor, margin: 1},
	}
	eachArrangement(t, func(c call) {
		requireLayouts(c, layouts[:size{short: 1, usual: 4}.chosen()]...)
		requireLayouts(storedAs[tensor.BFloat16](c), layout{order: [4]int{2, 3, 1, 0}, margin: 1})
	})
}

// K, V and T each take every value up to two vectors and a bit, and T is also 1.
func TestGuardPagesAtEveryTail(t *testing.T) {
	const widest = 35
	stride := size{short: 7, usual: 1}.chosen()
	bothEnds := []layout{{order: rowMajor}, {order: rowMajor, atEnd: true}}
	eachRule(t, func(t *testing.T, op *rule.Rule) {
		for width := 1; width <= widest; width += stride {
			for i, length := range []int{1, 1 + width} {
				t.Run(fmt.Sprintf("K=%d,T=%d", width, length), func(t *testing.T) {
					spec := synth.Spec{Rule: op, T: length, H: 1, K: width, State: true, Norm: true}
					spec.V = 1 + widest - width
					spec.Gate = inTurn(width/2+i, gateWidths(op)...)
					c := draw(t, spec)
					requireLayouts(c, bothEnds...)
					requireLayouts(storedAs[tensor.BFloat16](c), bothEnds...)
					requireLayouts(storedAs[tensor.Float16](c), bothEnds...)
				})
			}
		}
	})
}

// A fused projection gives its results as interleaved slices, which share no element.
func TestSlicesOfOneBufferDoNotOverlap(t *testing.T) {
	const width = 8
	c := draw(t, synth.Spec{Rule: rules.GLA, B: 2, T: 20, H: 2, K: width, V: width, Gate: synth.Key})
	want := c.run()

	fused := filled(nan, 2, 20, 2, 5*width)
	part := func(i int) *floats { return fused.Slice(lastAxis, i*width, (i+1)*width) }
	assign(part(0), c.in.Q)
	c.in.Q = part(0)
	got := c.runInto(destinations{out: outputs{O: part(1)}, d: gradients{Q: part(2), K: part(3), G: part(4)}})
	require.Contains(t, got, verify.DG)
	c.requireSameResults(want, got)
}
