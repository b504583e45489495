package scan

import (
	"github.com/linattn/linattn/internal/operand"
	"github.com/linattn/linattn/internal/rule"
)

// A Stream names a matrix of one head that has a row for each token: an operand, the gradient
// at one, or scratch.
type Stream int

// The streams of the operands that several rules have, and of their gradients.
const (
	Q    = Stream(rule.Q)
	K    = Stream(rule.K)
	V    = Stream(rule.V)
	Own  = Stream(rule.Own) // the first of a rule's own vectors
	Beta = Stream(rule.Beta)
	G    = Stream(rule.G)
	O    = Stream(rule.O)

	DQ    = gradients + Q
	DK    = gradients + K
	DV    = gradients + V
	DOwn  = gradients + Own
	DBeta = gradients + Beta
	DG    = gradients + G
	DO    = gradients + O

	// DState is the gradient at the initial state. It has no tokens, and is only for [Sweep.For].
	DState = gradients + Stream(rule.State)

	// Scratch is the first of the streams that [Operator.Scratch] describes.
	Scratch = 2 * gradients
)

const (
	gradients  = Stream(rule.IDs) // the distance from an operand's stream to its gradient's
	maxScratch = 3
	streams    = Scratch + maxScratch // their number

	// The low bits of a Stream say which one it is. Above them come the mark that
	// [Stream.Next] sets, and then the reader that [Stream.Of] sets.
	nextBit     = 1 << 5
	readerShift = 6

	_ = uint(nextBit - streams) // fails to compile if the streams outgrow their bits
)

// Gradient returns the stream of the gradient at an operand.
func (s Stream) Gradient() Stream { return s + gradients }

// Of returns the stream for one of a state's readers. Each reader has its own rows of the
// operands whose heads are those of Q or O.
func (s Stream) Of(reader int) Stream { return s | Stream(reader)<<readerShift }

// Next returns the stream moved up by a row, so that each token sees the row of the token after
// it. The last token's row loads as zeros and is not stored. A [Leader] reaches the first row.
func (s Stream) Next() Stream { return s | nextBit }

// plain undoes Of and Next.
func (s Stream) plain() Stream { return s & (nextBit - 1) }

func (s Stream) isNext() bool { return s&nextBit != 0 }

// isResult reports whether the stream is one of the gradients that the backward pass computes.
func (s Stream) isResult() bool {
	return gradients <= s.plain() && s.plain() < Scratch && s.plain() != DO
}

// index returns the place of the stream among a head's views.
func (s Stream) index() int { return int(s>>readerShift*streams + s.plain()) }

// id returns the operand behind a stream that is not scratch.
func (s Stream) id() rule.ID { return rule.ID(s.plain() % gradients) }

// A layout says how one stream lies in a call.
type layout struct {
	operand   *operand.Operand // or nil for scratch, and for an operand that has no tokens
	width     int
	group     int  // how many neighbouring states share each of its heads
	perReader bool // whether each reader of a state has its own
	byColumns bool // whether it has a column for each column of the state
}

// findLayouts describes every stream of the job's rule.
func (j *job) findLayouts() {
	_, columnAxis := j.stateAxes()
	for id, d := range j.Rule.All() {
		if !d.HasTokens() {
			continue
		}
		value, gradient := &j.layouts[Stream(id)], &j.layouts[Stream(id).Gradient()]
		width, group := j.Width(id), max(j.H/j.Heads(id), 1)
		perReader := d.Heads() == rule.QueryHeads || d.Heads() == rule.OutputHeads
		byColumns := j.op.SplitsByColumns && d.Axes[len(d.Axes)-1] == columnAxis
		value.operand, gradient.operand = &j.Values[id], &j.Gradients[id]
		for _, l := range [...]*layout{value, gradient} {
			l.width, l.group = width, group
			l.perReader, l.byColumns = perReader, byColumns
		}
	}
	for n, s := range j.op.Scratch {
		j.layouts[Scratch+Stream(n)] = layout{
			width:     s.Width.Length(j.Problem),
			group:     1,
			perReader: s.PerReader,
			byColumns: j.op.SplitsByColumns && s.Width == columnAxis,
		}
	}
}

// has reports whether the call has the operand behind a stream.
func (j *job) has(s Stream) bool {
	o := j.layouts[s.plain()].operand
	return o != nil && o.Present()
}

// wants reports whether the call has a destination for a gradient. The gates' gradient is also
// wanted for Gamma's, which is its sum.
func (j *job) wants(s Stream) bool {
	return j.Gradients[s.id()].Present() || s == DG && j.Gradients[rule.Gamma].Present()
}

// copies returns how many of a stream each state has: one, or one for each of so many readers.
func (j *job) copies(s Stream, readers int) int {
	if j.layouts[s.plain()].perReader {
		return readers
	}
	return 1
}
