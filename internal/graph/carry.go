package graph

import (
	"cmp"
	"fmt"

	"github.com/linattn/linattn/internal/simd"
	"github.com/linattn/linattn/internal/work"
)

// This file has the values that outlive the block which made them.

// A Carry is a block's right to pass one value on to later blocks, beside the stream.
type Carry struct{ index int }

// A Carried is a later block's right to read that value.
type Carried struct{ index int }

// Carry returns a new carry, which later blocks find by its name.
func (l Loader) Carry(name string) Carry {
	l.summary.NeedsEveryToken = true
	l.carries = append(l.carries, name)
	return Carry{index: len(l.carries) - 1}
}

// Carried returns the latest carry of some name.
func (l Loader) Carried(name string) Carried {
	l.summary.NeedsEveryToken = true
	for index := len(l.carries) - 1; index >= 0; index-- {
		if l.carries[index] == name {
			return Carried{index: index}
		}
	}
	l.err = cmp.Or(l.err, fmt.Errorf("%s needs the %s of an earlier layer, and there is none", l.prefix, name))
	return Carried{}
}

// Carry passes x on to later blocks.
func (p *Pass) Carry(c Carry, x Value) {
	p.carried = work.Grown(p.carried, c.index+1)
	p.keep(&p.carried[c.index], x)
}

// Carried returns the value that an earlier block passed on.
func (p *Pass) Carried(c Carried) Value {
	x := p.carried[c.index].Value
	x.isShared = true
	return x
}

// A kept is a value with memory of its own.
type kept struct {
	Value
	buffer simd.LargeBuffer
}

// keep copies x to k. If a block is run a second time, k still has the gradient that later blocks gave it.
func (p *Pass) keep(k *kept, x Value) {
	k.Mat = k.buffer.Mat(max(x.Mat.Rows, 1), x.Mat.Cols).Top(x.Mat.Rows)
	p.copy(k.Value, x)
	if p.tape != nil {
		k.Value = p.record(k.Value, []Value{x}, nil, func(dy Value, dx []Value) { p.copy(dx[0], dy) })
	}
}

// Keep is the [Memory] of a training pass that keeps every value.
func Keep(p *Pass, b Block, stream Value) Value { return b.Forward(p, stream) }

// Recompute is the [Memory] of a training pass that keeps only the stream and the carries. The backward
// pass runs each block a second time.
func Recompute(p *Pass, b Block, stream Value) Value {
	t := p.tape
	if t.usedStreams == len(t.streams) {
		t.streams = append(t.streams, new(kept))
	}
	output := t.streams[t.usedStreams]
	output.gradient = nil
	t.usedStreams++

	entries, used := len(t.entries), p.used
	p.keep(output, b.Forward(p, stream))
	needsBackward := len(t.entries) > entries
	t.truncate(entries)
	p.used = used

	if needsBackward {
		t.entries = append(t.entries, func() {
			p.used = used // Every later value has had its backward pass.
			p.keep(output, b.Forward(p, stream))
			p.rewind(entries)
		})
	}
	return output.Value
}
