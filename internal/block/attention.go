package block

import "github.com/linattn/linattn/internal/neural"

// SoftmaxAttention is causal softmax attention with grouped keys and values. Its cache grows
// with the sequence, so only a whole [Model] can run it.
type SoftmaxAttention struct {
	Hidden          int
	Heads, KeyHeads int
	Width           int
	Bias            bool
	Scale           float64 // of the scores
	InputMultiplier float64 // or 0 for none

	// Rotary has no frequencies if there is no rotary embedding.
	Rotary neural.RotarySettings

	// QueryKeyNorm is nil unless each head of the queries and the keys is normalised.
	QueryKeyNorm *NormStyle

	// Gated says that q_proj has a gate for the output after the query of each head.
	Gated bool
}

func (s SoftmaxAttention) queries() int { return s.Heads * s.Width }
func (s SoftmaxAttention) keys() int    { return s.KeyHeads * s.Width }

// Load implements [Settings].
func (s SoftmaxAttention) Load(l Loader) Block {
	queries := Whole("q_proj", s.queries())
	if s.Gated {
		queries = Interleaved("q_proj", s.Heads, s.Width, s.Width)
	}
	inputs := []Part{Whole("k_proj", s.keys()), Whole("v_proj", s.keys()), queries}

	a := &softmaxAttention{
		SoftmaxAttention: s,

		in:         l.Projection(Stack{Cols: s.Hidden, Parts: inputs, Bias: s.Bias}),
		multiplier: l.Multiplier(Span{Cols: s.Hidden, Factor: s.InputMultiplier}),
		softmax:    l.Softmax(s.KeyHeads, s.Width, s.Scale),
		out:        l.Projection(Dense("o_proj", s.Hidden, s.queries()).WithBias(s.Bias)),
	}
	if s.QueryKeyNorm != nil {
		a.queryNorm = s.QueryKeyNorm.load(l, "q_norm", s.Heads, s.Width)
		a.keyNorm = s.QueryKeyNorm.load(l, "k_norm", s.KeyHeads, s.Width)
	}
	if len(s.Rotary.Frequencies) > 0 {
		a.rotary = neural.NewRotary(l.kernels, s.Width, s.Rotary)
	}
	return a
}

type softmaxAttention struct {
	SoftmaxAttention
	in, out            *Projection
	multiplier         *Multiplier
	queryNorm, keyNorm *Norm
	rotary             *neural.Rotary
	softmax            *Softmax
}

func (a *softmaxAttention) Forward(p *Pass, x Value, _ *States) Value {
	projected := p.Project(a.in, p.Scale(a.multiplier, x)).Split()
	k := projected.Next(a.keys())
	v := projected.Next(a.keys())
	q := projected.Next(a.queries())
	if a.QueryKeyNorm != nil {
		q = p.Norm(a.queryNorm, q, Value{})
		k = p.Norm(a.keyNorm, k, Value{})
	}

	o := p.AttendToAll(a.softmax, p.Rotate(a.rotary, q), p.Rotate(a.rotary, k), v)
	if a.Gated {
		o = p.Gate(o, neural.Sigmoid, projected.Next(a.queries()))
	}
	return p.Project(a.out, o)
}
