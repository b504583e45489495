package block

import (
	"context"
	"slices"

	"github.com/linattn/linattn/internal/neural"
	"github.com/linattn/linattn/internal/simd"
	"github.com/linattn/linattn/internal/work/rowwise"
)

// A tape is the backward passes of the steps that a pass has run. A pass has one only in training.
// Its steps then consume no value and release none, since the backward passes read them again.
type tape struct {
	ctx     context.Context
	entries []entry
	padding int // the token whose lookup gets no gradient, or NoPadding

	// idle has the buffers that no gradient is using, by the width that they were last used for.
	idle map[int][]*simd.LargeBuffer
}

// An entry is one step on a tape.
type entry struct {
	result   *gradient
	inputs   []Value
	backward backward
}

// A backward is the backward pass of a step. From the gradient of the result, it sets dx[i] to that
// of input i, unless dx[i] is the zero Value. It adds to the gradients of the trained weights.
type backward func(dy Value, dx []Value)

// A gradient is that of the loss at the result of one step. It has memory only from the backward
// pass of the result's last use until that of the step itself.
type gradient struct {
	cols   int
	mat    simd.Mat
	buffer *simd.LargeBuffer // under mat, or nil if the memory is borrowed
	isSet  []bool            // for each column, since the parts of a split value get theirs one by one
}

// record puts a step on the tape, and returns its result y, ready for a gradient. A step that no
// trained weight leads to is left out, so frozen weights cost nothing.
func (p *Pass) record(y Value, inputs []Value, weights []*Weight, b backward) Value {
	if slices.ContainsFunc(inputs, Value.wantsGradient) || slices.ContainsFunc(weights, (*Weight).isTrained) {
		return p.tape.add(y, inputs, b)
	}
	return y
}

func (t *tape) add(y Value, inputs []Value, b backward) Value {
	y.gradient = &gradient{cols: y.Mat.Cols}
	t.entries = append(t.entries, entry{result: y.gradient, inputs: inputs, backward: b})
	return y
}

func (v Value) wantsGradient() bool { return v.gradient != nil }

// rewind runs the tape backward until so many entries are left, or until there is an error.
func (p *Pass) rewind(left int) {
	t := p.tape
	for len(t.entries) > left && p.proceeds() {
		last := t.entries[len(t.entries)-1]
		t.truncate(len(t.entries) - 1)
		p.undo(last)
	}
}

// proceeds reports whether a pass with a tape has neither failed nor been cancelled.
func (p *Pass) proceeds() bool {
	if p.err == nil {
		p.err = p.tape.ctx.Err()
	}
	return p.err == nil
}

func (t *tape) truncate(left int) { t.entries = slices.Delete(t.entries, left, len(t.entries)) }

// undo runs one entry. An input that later steps have used too has part of its gradient already,
// so this step's share goes to a buffer of its own, and is then added.
func (p *Pass) undo(e entry) {
	t := p.tape
	dx := make([]Value, len(e.inputs))
	for i, x := range e.inputs {
		if !x.wantsGradient() {
			continue
		}
		total, wasSet := t.claim(x)
		dx[i] = total
		if wasSet {
			buffer := t.take(x.Mat.Cols)
			share := Value{Mat: buffer.Mat(x.Mat.Rows, x.Mat.Cols)}
			dx[i] = share

			// These run after the step's backward pass, and in reverse: the sum comes first.
			defer t.giveBack(buffer, x.Mat.Cols)
			defer neural.Add(p.options.Kernels, total.view(), total.view(), share.view(), p.options.Workers)
		}
	}
	e.backward(Value{Mat: e.result.mat}, dx)
	if e.result.buffer != nil {
		t.giveBack(e.result.buffer, e.result.cols)
	}
}

// claim returns the memory of x's gradient, and reports whether an earlier call has claimed it.
func (t *tape) claim(x Value) (dx Value, wasSet bool) {
	g := x.gradient
	if g.mat.Cols == 0 {
		g.buffer = t.take(g.cols)
		g.mat = g.buffer.Mat(x.Mat.Rows, g.cols)
	}
	if g.isSet == nil {
		g.isSet = make([]bool, g.cols)
	}
	wasSet = g.isSet[x.firstCol]
	for col := range x.Mat.Cols {
		g.isSet[x.firstCol+col] = true
	}
	return Value{Mat: g.mat.Columns(x.firstCol, x.Mat.Cols)}, wasSet
}

// take returns a buffer for a matrix of some width. It should be given back.
func (t *tape) take(cols int) *simd.LargeBuffer {
	idle := t.idle[cols]
	if len(idle) == 0 {
		return new(simd.LargeBuffer)
	}
	t.idle[cols] = idle[:len(idle)-1]
	return idle[len(idle)-1]
}

func (t *tape) giveBack(buffer *simd.LargeBuffer, cols int) {
	t.idle[cols] = append(t.idle[cols], buffer)
}

// recompute sets dst to f(x), and keeps nothing else of f's steps. The backward pass runs them
// a second time. It returns dst, ready for a gradient.
func (p *Pass) recompute(dst Value, f func(x Value) Value, x Value) Value {
	t := p.tape
	entries, values := len(t.entries), p.used
	y := f(x)
	p.copyTo(dst, y)
	t.truncate(entries)
	p.used = values
	if !y.wantsGradient() {
		return dst
	}

	return t.add(dst, []Value{x}, func(dy Value, dx []Value) {
		entries, values := len(t.entries), p.used

		// The second run borrows its gradients at both ends: it reads dy, and sets dx.
		again := Value{Mat: x.Mat}
		if x.wantsGradient() {
			again.gradient = &gradient{cols: x.Mat.Cols, mat: dx[0].Mat}
		}
		result := f(again)
		result.gradient.mat = dy.Mat
		p.rewind(entries)
		p.used = values
	})
}

// copyTo sets dst to x, unless dst is the zero Value. It is no step, so it records nothing.
func (p *Pass) copyTo(dst, x Value) {
	if dst.isPresent() {
		set := p.options.Kernels
		rowwise.Run(set, neural.Identity.On(set), dst.view(), x.view(), simd.View{}, p.options.Workers)
	}
}
