package graph

import (
	"context"
	"slices"

	"github.com/linattn/linattn/internal/neural"
	"github.com/linattn/linattn/internal/rule"
	"github.com/linattn/linattn/internal/simd"
	"github.com/linattn/linattn/internal/slots"
)

// A tape has the backward passes of the operations that a pass has run, which are run in reverse order.
// No value of such a pass is overwritten, since the backward passes read them again.
type tape struct {
	entries    []func()
	routerLoss routerLoss

	// idle has the buffers that no gradient is using, by the width that they were last used for.
	idle map[int][]*simd.LargeBuffer

	// streams has the outputs of the blocks that will be recomputed, of which so many are in use.
	streams     []*kept
	usedStreams int
}

// StartTraining is [Pass.Start] for a pass with a tape. The offsets divide its tokens into sequences,
// which have no past and leave no state.
func (p *Pass) StartTraining(ctx context.Context, offsets []int, memory Memory, opt rule.Options) {
	p.startAlone(ctx, offsets, new(slots.Layout), opt)
	p.memory = memory
	p.clearTape()
}

// clearTape gives the pass an empty tape, with the memory of any earlier one.
func (p *Pass) clearTape() {
	if p.tape == nil {
		p.tape = &tape{idle: map[int][]*simd.LargeBuffer{}}
	}
	p.tape.truncate(0)
	p.tape.routerLoss = routerLoss{}
	p.tape.usedStreams = 0
	for i := range p.carried {
		p.carried[i].gradient = nil
	}
}

func (t *tape) truncate(left int) { t.entries = slices.Delete(t.entries, left, len(t.entries)) }

// rewind runs the tape backward until so many entries are left, or until there is an error.
func (p *Pass) rewind(left int) {
	t := p.tape
	for len(t.entries) > left && p.proceeds() {
		last := t.entries[len(t.entries)-1]
		t.truncate(len(t.entries) - 1)
		last()
	}
}

// A backward is the backward pass of an operation. From the gradient of the result, it sets dx[i] to that
// of input i, unless dx[i] is the zero Value. It adds to the gradients of the trained params.
type backward func(dy Value, dx []Value)

// record puts an operation on the tape, and returns its result y, ready for a gradient. An operation that
// no trained param leads to is left out, so frozen weights cost nothing.
//
// Making the closure allocates, so an operation first checks that there is a tape.
func (p *Pass) record(y Value, inputs []Value, params []*Param, b backward) Value {
	if !slices.ContainsFunc(inputs, Value.wantsGradient) && !slices.ContainsFunc(params, (*Param).isTrained) {
		return y
	}
	if y.gradient == nil {
		y.gradient = newGradient(y)
	}
	p.tape.entries = append(p.tape.entries, func() { p.undo(y, inputs, b) })
	return y
}

func (v Value) wantsGradient() bool { return v.gradient != nil }

// undo runs the backward pass of the operation that made y. Its share of each input's gradient is added
// to those of the input's other uses.
func (p *Pass) undo(y Value, inputs []Value, b backward) {
	if y.gradient.buffer == nil {
		return // The loss does not depend on y.
	}
	p.zeroUnset(y)
	dx := make([]Value, len(inputs))
	var laterShares []share
	for i, x := range inputs {
		if !x.wantsGradient() {
			continue
		}
		total, isFirst := p.claim(x)
		dx[i] = total
		if !isFirst {
			buffer := p.tape.take(x.Mat.Cols)
			dx[i] = Value{Mat: buffer.Mat(x.Mat.Rows, x.Mat.Cols)}
			laterShares = append(laterShares, share{Value: dx[i], total: total, buffer: buffer})
		}
	}
	b(Value{Mat: y.gradient.mat}, dx)

	for _, s := range laterShares {
		neural.Add(p.options.Kernels, s.total.view(), s.total.view(), s.view(), p.options.Workers)
		p.tape.giveBack(s.buffer, s.Mat.Cols)
	}
	p.tape.giveBack(y.gradient.buffer, y.Mat.Cols)
}

// A share is one operation's part of a gradient, in a buffer of its own, since the total has other parts already.
type share struct {
	Value
	total  Value
	buffer *simd.LargeBuffer
}

// A gradient is that of the loss at the result of one operation. It has memory only from the backward
// pass of the result's last use until that of the operation itself.
type gradient struct {
	mat    simd.Mat
	buffer *simd.LargeBuffer // under mat

	// isSet says which columns have a share yet. The others count as zeros, which saves clearing them.
	isSet []bool
}

func newGradient(y Value) *gradient { return &gradient{isSet: make([]bool, y.Mat.Cols)} }

// claim returns the gradient of x. If none of its columns has a share yet, the caller must set them all.
// Otherwise it must add to them.
func (p *Pass) claim(x Value) (dx Value, isFirst bool) {
	g := x.gradient
	if g.buffer == nil {
		g.buffer = p.tape.take(len(g.isSet))
		g.mat = g.buffer.Mat(x.Mat.Rows, len(g.isSet))
	}
	isSet := g.isSet[x.firstCol:][:x.Mat.Cols]
	isFirst = !slices.Contains(isSet, true)
	if !isFirst {
		p.zeroUnset(x)
	}
	for col := range isSet {
		isSet[col] = true
	}
	return Value{Mat: g.mat.Columns(x.firstCol, x.Mat.Cols)}, isFirst
}

// zeroUnset clears the columns of x's gradient that have no share.
func (p *Pass) zeroUnset(x Value) {
	g := x.gradient
	for col := x.firstCol; col < x.firstCol+x.Mat.Cols; col++ {
		if !g.isSet[col] {
			p.options.Kernels.Fill(g.mat.Columns(col, 1), 0)
		}
	}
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
