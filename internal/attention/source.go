package attention

import (
	"github.com/linattn/linattn/internal/operand"
	"github.com/linattn/linattn/internal/rule"
	"github.com/linattn/linattn/internal/simd"
)

// A source is where the vectors of a call lie. Its views have a row for each token.
type source interface {
	// lengths returns how many queries and keys a sequence has. The queries are its last tokens.
	lengths(sequence int) (queries, keys int)

	// queries returns the queries behind one head of the output.
	queries(sequence, outputHead int) simd.View

	// outputs returns one head of the output.
	outputs(sequence, outputHead int) simd.View

	// band returns the band of a value head that starts at some key, and its keys.
	band(sequence, head, first int) (keys, values vectors)
}

// A shape has the dimensions and the scale that all the sequences of a call share.
type shape struct {
	sequences            int
	heads                int // of the values
	readers              int // output heads for each of those
	keyWidth, valueWidth int
	scale                float64
}

// tensors is the source of a call that was given tensors.
type tensors rule.Problem

func shapeOf(p *rule.Problem) shape {
	return shape{
		sequences:  p.N,
		heads:      p.H,
		readers:    p.Readers(),
		keyWidth:   p.K,
		valueWidth: p.V,
		scale:      p.Scale,
	}
}

func (t *tensors) problem() *rule.Problem { return (*rule.Problem)(t) }

func (t *tensors) lengths(sequence int) (queries, keys int) {
	p := t.problem()
	return p.Sequence(sequence).Len, p.KeySequence(sequence).Len
}

func (t *tensors) queries(sequence, outputHead int) simd.View {
	p := t.problem()
	return p.Values[rule.Q].Tokens(p.Sequence(sequence), p.QueryHead(outputHead))
}

func (t *tensors) outputs(sequence, outputHead int) simd.View {
	p := t.problem()
	return p.Values[rule.O].Tokens(p.Sequence(sequence), outputHead)
}

func (t *tensors) band(sequence, head, first int) (keys, values vectors) {
	p := t.problem()
	all := p.KeySequence(sequence)
	band := operand.Sequence{Batch: all.Batch, Start: all.Start + first, Len: min(bandKeys, all.Len-first)}
	keys.View = p.Values[rule.K].Tokens(band, p.KeyHead(head))
	values.View = p.Values[rule.V].Tokens(band, head)
	return keys, values
}
