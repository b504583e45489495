package block

import "github.com/linattn/linattn/internal/neural"

// SwiGLU is the feed-forward block down(SiLU(gate(x))·up(x)).
type SwiGLU struct {
	Hidden, Inner  int
	Bias           bool
	GateMultiplier float64 // or 0 for none

	// Fused says that the weights are input_linear, with the gate's rows first, and output_linear.
	Fused bool
}

// stacks returns the weights of the two projections.
func (s SwiGLU) stacks() (in, out Stack) {
	if s.Fused {
		return Dense("input_linear", 2*s.Inner, s.Hidden), Dense("output_linear", s.Hidden, s.Inner)
	}
	inputs := []Part{Whole("gate_proj", s.Inner), Whole("up_proj", s.Inner)}
	return Stack{Cols: s.Hidden, Parts: inputs}, Dense("down_proj", s.Hidden, s.Inner)
}

// Load implements [Settings].
func (s SwiGLU) Load(l Loader) Block {
	in, out := s.stacks()
	return &swiGLU{
		inner:      s.Inner,
		in:         l.Projection(in.WithBias(s.Bias)),
		multiplier: l.Multiplier(Span{Cols: s.Inner, Factor: s.GateMultiplier}),
		out:        l.Projection(out.WithBias(s.Bias)),
	}
}

type swiGLU struct {
	inner      int
	in, out    *Projection
	multiplier *Multiplier
}

func (f *swiGLU) Forward(p *Pass, x Value, _ *States) Value {
	projected := p.Project(f.in, x).Split()
	gate := p.Scale(f.multiplier, projected.Next(f.inner))
	up := projected.Next(f.inner)
	return p.Project(f.out, p.Gate(up, neural.SiLU, gate))
}

// SquaredReLU is the feed-forward block down(max(up(x), 0)²).
type SquaredReLU struct {
	Hidden, Inner int
	Bias          bool
}

// Load implements [Settings].
func (s SquaredReLU) Load(l Loader) Block {
	return &squaredReLU{
		up:   l.Projection(Dense("up_proj", s.Inner, s.Hidden).WithBias(s.Bias)),
		down: l.Projection(Dense("down_proj", s.Hidden, s.Inner).WithBias(s.Bias)),
	}
}

type squaredReLU struct{ up, down *Projection }

func (f *squaredReLU) Forward(p *Pass, x Value, _ *States) Value {
	return p.Project(f.down, p.Apply(neural.ReLUSquared, p.Project(f.up, x)))
}
