package scan

import "github.com/linattn/linattn/internal/call"

// A Stream is a matrix of one head with a row for each token.
type Stream int

// The streams of a call's operands and gradients.
const (
	K Stream = iota
	V
	A
	B
	Beta
	G
	DK
	DV
	DA
	DB
	DBeta
	DG

	// Scratch that one sweep of the backward pass stores for a later one.
	Solved     // [T,V] from the Values pass
	SolvedKeys // [T,V] from the Keys pass
	PartOfDK   // [T,K]
	gateTerms  // [T,·] see gateGradient

	// Each output head that reads a state has its own of these: see [Stream.Of].
	Q
	O
	DQ
	DO
	streams
)

const perReader = streams - Q

// Of returns Q, O, DQ or DO for one of a state's readers.
func (s Stream) Of(reader int) Stream { return s + Stream(reader)*perReader }

// first undoes Of.
func (s Stream) first() Stream {
	if s < streams {
		return s
	}
	return Q + (s-Q)%perReader
}

func (s Stream) isScratch() bool { return Solved <= s && s <= gateTerms }

// sources has the operand behind each stream, or for scratch one with the same width.
var sources = [streams]struct {
	id       call.ID
	gradient bool
}{
	Q: {call.Q, false}, K: {call.K, false}, V: {call.V, false}, A: {call.A, false}, B: {call.B, false},
	DQ: {call.Q, true}, DK: {call.K, true}, DV: {call.V, true}, DA: {call.A, true}, DB: {call.B, true},
	Beta: {call.Beta, false}, G: {call.G, false}, O: {call.O, false},
	DBeta: {call.Beta, true}, DG: {call.G, true}, DO: {call.O, true},
	Solved: {id: call.V}, SolvedKeys: {id: call.V}, PartOfDK: {id: call.K}, gateTerms: {id: call.G},
}

func (j *job) operand(s Stream) *call.Operand {
	if source := sources[s]; source.gradient {
		return &j.Gradients[source.id]
	}
	return &j.Values[sources[s].id]
}

// measureStreams finds the columns of each stream, and how many neighbouring states
// share each of its heads.
func (j *job) measureStreams() {
	for s, source := range sources {
		j.widths[s], j.groups[s] = j.K, max(j.H/j.Heads(source.id), 1)
		switch source.id {
		case call.V, call.O:
			j.widths[s] = j.V
		case call.G:
			j.widths[s] = j.GateWidth
		case call.Beta:
			j.widths[s] = 1
		}
	}
}

// ofValues reports whether a stream has a column for each of the state's.
func (s Stream) ofValues() bool { return sources[s].id == call.V || sources[s].id == call.O }

// wants reports whether the call has a destination for a gradient. The gates'
// gradient is also wanted for Gamma's, which is its sum.
func (j *job) wants(s Stream) bool {
	return j.operand(s).Present() || s == DG && j.Gradients[call.Gamma].Present()
}
