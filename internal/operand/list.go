package operand

import (
	"github.com/linattn/linattn/internal/simd"
	"github.com/linattn/linattn/tensor"
)

// A List binds the float32 arguments of one call, and knows which of them may share memory.
// The zero value is empty.
type List struct {
	operands [maxListed]Operand
	roles    [maxListed]role
	count    int
}

const maxListed = 7

type role int

const (
	input role = iota
	output
	outputInPlace
)

// Input binds a tensor that the call only reads.
func (l *List) Input(name string, t *tensor.Tensor[float32]) *Operand { return l.bind(input, name, t) }

// Output binds a destination that must share no memory with another argument.
func (l *List) Output(name string, t *tensor.Tensor[float32]) *Operand {
	return l.bind(output, name, t)
}

// InPlace is like [List.Output] for a destination that may also be the very same view as an input.
func (l *List) InPlace(name string, t *tensor.Tensor[float32]) *Operand {
	return l.bind(outputInPlace, name, t)
}

func (l *List) bind(r role, name string, t *tensor.Tensor[float32]) *Operand {
	o := &l.operands[l.count]
	Bind(o, name, t)
	l.roles[l.count] = r
	l.count++
	return o
}

// Apart returns an error for the first destination that shares memory where it must not.
func (l *List) Apart() error {
	for i, destination := range l.roles[:l.count] {
		if destination == input {
			continue
		}
		for j, other := range l.roles[:l.count] {
			inPlace := destination == outputInPlace && other == input && l.operands[i].SameView(&l.operands[j])
			if i == j || inPlace {
				continue
			}
			if err := l.operands[i].Apart(&l.operands[j]); err != nil {
				return err
			}
		}
	}
	return nil
}

// Row returns an operand with one axis as a matrix of one row. The view is absent if o is nil.
func (o *Operand) Row() simd.View {
	if o.bytes == 0 {
		return simd.View{}
	}
	return simd.ViewOf(o.data, o.format, 1, o.shape[0], 0, o.stride[0])
}
