package call

// Tensors holds an operand for each input, or for each input's gradient.
type Tensors struct{ Q, K, V, Gamma, G, State Operand }

func (t *Tensors) all() [6]*Operand {
	return [...]*Operand{&t.Q, &t.K, &t.V, &t.Gamma, &t.G, &t.State}
}

// Results holds an operand for each output, or for each output's gradient.
type Results struct{ O, State Operand }

// A Problem is the inputs of one call. [Problem.Check] fills in its dimensions.
type Problem struct {
	In      Tensors
	Offsets []int
	Scale   float64 // Check replaces 0 with the default

	B, T, K, V int
	N          int // sequences
	H          int // states for each sequence
	Hq, Hk, Ho int // heads of Q, K and O
	GateWidth  int // gates for each token and head: K, or else 1
}

// A Sequence is a run of tokens that share a state.
type Sequence struct{ Batch, Start, Len int }

// Sequence returns the nth sequence.
func (p *Problem) Sequence(n int) Sequence {
	if p.Offsets == nil {
		return Sequence{n, 0, p.T}
	}
	return Sequence{0, p.Offsets[n], p.Offsets[n+1] - p.Offsets[n]}
}

// Readers returns how many output heads read each state. Those of state h
// start at h times that.
func (p *Problem) Readers() int { return p.Ho / p.H }

// QueryHead returns the head of Q behind an output head.
func (p *Problem) QueryHead(output int) int { return output / (p.Ho / p.Hq) }

// KeyHead returns the head of K that writes a state.
func (p *Problem) KeyHead(state int) int { return state / (p.H / p.Hk) }
