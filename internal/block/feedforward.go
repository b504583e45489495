package block

import (
	"github.com/linattn/linattn/internal/graph"
	"github.com/linattn/linattn/internal/neural"
)

// FeedForward is the block down(f(gate(x))·up(x)), or down(f(up(x))) if it has no gate.
type FeedForward struct {
	Hidden, Inner  int
	Activation     neural.Activation
	Bias           bool
	GateMultiplier float64 // or 0 for none
	Tensors        FeedForwardTensors

	// Modules are the reference's names, which an adapter has. They are empty if they are those of the Tensors.
	Modules FeedForwardTensors
}

// FeedForwardTensors name the weights of a [FeedForward]. Gate is empty if there is none, and is the same
// as Up if one tensor has the rows of the gate and then the others.
type FeedForwardTensors struct{ Gate, Up, Down string }

// SwiGLU returns the usual feed-forward block, which has a gate with SiLU.
func SwiGLU(hidden, inner int) FeedForward {
	tensors := FeedForwardTensors{Gate: "gate_proj", Up: "up_proj", Down: "down_proj"}
	return FeedForward{Hidden: hidden, Inner: inner, Activation: neural.SiLU, Tensors: tensors}
}

func (s FeedForward) hasGate() bool { return s.Tensors.Gate != "" }

// inputs returns the weights of the first projection.
func (s FeedForward) inputs() graph.Stack {
	switch s.Tensors.Gate {
	case "":
		return graph.Dense(s.Tensors.Up, s.Inner, s.Hidden)
	case s.Tensors.Up:
		return graph.Dense(s.Tensors.Up, 2*s.Inner, s.Hidden)
	}
	parts := []graph.Part{graph.Whole(s.Tensors.Gate, s.Inner), graph.Whole(s.Tensors.Up, s.Inner)}
	return graph.Stack{Cols: s.Hidden, Parts: parts}
}

// Load reads the weights.
func (s FeedForward) Load(l graph.Loader) graph.Block {
	in, out := s.loadProjections(l)
	return s.join(l, in, out)
}

func (s FeedForward) loadProjections(l graph.Loader) (in, out *graph.Projection) {
	inputs := s.inputs().WithBias(s.Bias)
	output := graph.Dense(s.Tensors.Down, s.Hidden, s.Inner).WithBias(s.Bias)
	if s.Modules != (FeedForwardTensors{}) {
		reference := s
		reference.Tensors = s.Modules
		inputs.Modules = reference.inputs().Parts
		output.Modules = []graph.Part{graph.Whole(s.Modules.Down, s.Hidden)}
	}
	return l.Projection(inputs), l.Projection(output)
}

// join returns the block that has two projections.
func (s FeedForward) join(l graph.Loader, in, out *graph.Projection) graph.Block {
	multiplier := l.Multiplier(graph.Span{Cols: s.Inner, Factor: s.GateMultiplier})
	return &feedForward{FeedForward: s, in: in, out: out, multiplier: multiplier}
}

type feedForward struct {
	FeedForward
	in, out    *graph.Projection
	multiplier *graph.Vector
}

func (f *feedForward) Forward(p *graph.Pass, x graph.Value) graph.Value {
	projected := p.Project(f.in, x)
	if !f.hasGate() {
		return p.Project(f.out, p.Apply(f.Activation, projected.LastUse()))
	}
	halves := projected.Split()
	gate := p.Scale(f.multiplier, halves.Next(f.Inner))
	up := halves.Next(f.Inner)
	return p.Project(f.out, p.Gate(up.LastUse(), f.Activation, gate))
}
