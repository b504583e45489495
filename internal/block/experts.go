package block

import (
	"fmt"

	"github.com/linattn/linattn/internal/neural"
	"github.com/linattn/linattn/internal/simd"
)

// Experts is a feed-forward block that sends each token to a few of many [SwiGLU] blocks.
type Experts struct {
	Hidden, Inner int
	Count         int
	Routing       Routing

	// Router has the names that the router's weight may have. The first is the usual one.
	Router []string
}

// Load implements [Settings].
func (s Experts) Load(l Loader) Block {
	router := Dense(l.FirstOf(s.Router...), s.Count, s.Hidden).Exact()
	return &experts{routing: s.Routing, router: l.Projection(router), blocks: s.loadBlocks(l)}
}

// loadBlocks reads any of the three ways to store experts.
func (s Experts) loadBlocks(l Loader) []Block {
	switch {
	case l.Has("experts.gate_up_proj"):
		return s.loadFused(l, "experts.gate_up_proj", "experts.down_proj")
	case l.Has("input_linear.weight"):
		return s.loadFused(l, "input_linear.weight", "output_linear.weight")
	}
	var blocks []Block
	for i := 0; i < s.Count && l.err == nil; i++ {
		expert := SwiGLU{Hidden: s.Hidden, Inner: s.Inner}
		blocks = append(blocks, expert.Load(l.Under(fmt.Sprintf("experts.%d.", i))))
	}
	return blocks
}

// loadFused reads two tensors whose first axis is the expert.
func (s Experts) loadFused(l Loader, inName, outName string) []Block {
	ins := l.projections(inName, s.Count, 2*s.Inner, s.Hidden)
	outs := l.projections(outName, s.Count, s.Hidden, s.Inner)
	var blocks []Block
	for i := range outs {
		blocks = append(blocks, &swiGLU{inner: s.Inner, in: ins[i], out: outs[i]})
	}
	return blocks
}

// projections loads a tensor of shape [count,rows,cols] as so many projections.
func (l Loader) projections(name string, count, rows, cols int) []*Projection {
	shape := []int{count, rows, cols}
	format := l.format(name, shape)
	if l.err != nil {
		return nil
	}
	projections := make([]*Projection, count)
	for i := range projections {
		projections[i] = l.newProjection(Dense(name, rows, cols), format)
	}
	gain := l.read(name, shape, func(first int, block simd.View) {
		for done := 0; done < block.Rows; {
			i, row := (first+done)/rows, (first+done)%rows
			n := min(rows-row, block.Rows-done)
			projections[i].setRows(row, block.RowRange(done, n))
			done += n
		}
	})
	l.gain = max(l.gain, gain)
	return projections
}

type experts struct {
	routing Routing
	router  *Projection
	blocks  []Block
}

func (e *experts) Forward(p *Pass, x Value, _ *States) Value {
	return p.Consult(e.blocks, e.routing, x, p.Project(e.router, x))
}

// SharedExpert is the expert that all of Qwen's tokens go to, each through a sigmoid gate.
type SharedExpert struct{ Hidden, Inner int }

// Load implements [Settings].
func (s SharedExpert) Load(l Loader) Block {
	return &sharedExpert{
		block: SwiGLU{Hidden: s.Hidden, Inner: s.Inner}.Load(l.Under("shared_expert.")),
		gate:  l.Projection(Dense("shared_expert_gate", 1, s.Hidden).Exact()),
	}
}

type sharedExpert struct {
	block Block
	gate  *Projection
}

func (e *sharedExpert) Forward(p *Pass, x Value, _ *States) Value {
	gate := p.Apply(neural.Sigmoid, p.Project(e.gate, x))
	return p.ScaleByHead(e.block.Forward(p, x, nil), gate)
}
