package block

import (
	"fmt"

	"github.com/linattn/linattn/internal/graph"
	"github.com/linattn/linattn/internal/neural"
)

// Experts is a feed-forward block that sends each token to a few of many smaller ones.
type Experts struct {
	Count   int
	Routing graph.Routing

	// Expert describes each of them. Its tensors are those under "experts.0." and so on. A checkpoint may
	// have all the experts in two tensors instead, under transformers' names or under the Fused ones.
	Expert FeedForward
	Fused  FeedForwardTensors

	// Router has the names that the router may have. The first is the usual one.
	Router []string

	// A token's affinities are the softmax of the router's scores, or with Sigmoid their sigmoids. It then
	// ranks the experts by their affinities plus the router's e_score_correction_bias.
	Sigmoid bool

	// Latent is nil unless the experts' tokens have a width of their own, which is Expert.Hidden.
	Latent *LatentSpace
}

// A LatentSpace is the projections fc1_latent_proj and fc2_latent_proj, which take tokens to the experts'
// width and back. The router still reads the whole token.
type LatentSpace struct {
	Hidden int
	Bias   bool
}

// Load reads the weights.
func (s Experts) Load(l graph.Loader) graph.Block {
	e := &experts{enter: Identity, leave: Identity}
	hidden := s.Expert.Hidden
	if space := s.Latent; space != nil {
		hidden = space.Hidden
		e.enter = loadProjection(l, graph.Dense("fc1_latent_proj", s.Expert.Hidden, hidden).WithBias(space.Bias))
		e.leave = loadProjection(l, graph.Dense("fc2_latent_proj", hidden, s.Expert.Hidden).WithBias(space.Bias))
	}

	router := l.FirstOf(s.Router...)
	e.router = l.Projection(graph.Dense(router, s.Count, hidden).Exact())
	e.mixture = l.Mixture(s.Routing, func() []graph.Block { return s.loadExperts(l) })
	if s.Sigmoid {
		e.correction = l.ConstantVector(router+".e_score_correction_bias", s.Count)
	}
	return e
}

func (s Experts) loadExperts(l graph.Loader) (blocks []graph.Block) {
	ins, outs := s.loadProjections(l)
	l.AdaptExperts(s.fusedInputs(), ins)
	l.AdaptExperts(fusedOutputs, outs)
	for i := range outs {
		blocks = append(blocks, s.Expert.join(l, ins[i], outs[i]))
	}
	return blocks
}

// fusedInputs and fusedOutputs name the two tensors in which transformers keeps all the experts.
const fusedOutputs = "experts.down_proj"

func (s Experts) fusedInputs() string {
	if s.Expert.hasGate() {
		return "experts.gate_up_proj"
	}
	return "experts.up_proj"
}

// loadProjections returns the first and the second projection of each expert.
func (s Experts) loadProjections(l graph.Loader) (ins, outs []*graph.Projection) {
	switch {
	case l.Has(fusedOutputs):
		return s.loadFused(l, s.fusedInputs(), fusedOutputs)
	case s.Fused.Down != "" && !l.Has("experts.0."+s.Expert.Tensors.Down+".weight"):
		return s.loadFused(l, s.Fused.Up+".weight", s.Fused.Down+".weight")
	}
	for i := 0; i < s.Count && l.Err() == nil; i++ {
		in, out := s.Expert.loadProjections(l.Under(fmt.Sprintf("experts.%d.", i)))
		ins, outs = append(ins, in), append(outs, out)
	}
	return ins, outs
}

// loadFused reads two tensors whose first axis is the expert.
func (s Experts) loadFused(l graph.Loader, inName, outName string) (ins, outs []*graph.Projection) {
	ins = l.Projections(inName, s.Count, s.Expert.inputs().Rows(), s.Expert.Hidden)
	outs = l.Projections(outName, s.Count, s.Expert.Hidden, s.Expert.Inner)
	return ins, outs
}

type experts struct {
	router     *graph.Projection
	correction *graph.Vector // or nil, if the affinities are a softmax
	mixture    *graph.Mixture

	enter, leave graph.Block // of the latent space
}

func (e *experts) Forward(p *graph.Pass, x graph.Value) graph.Value {
	affinities, ranks := e.route(p, x)
	return e.leave.Forward(p, p.Consult(e.mixture, e.enter.Forward(p, x), affinities, ranks))
}

func (e *experts) route(p *graph.Pass, x graph.Value) (affinities, ranks graph.Value) {
	scores := p.Project(e.router, x)
	if e.correction == nil {
		return p.Softmax(scores), scores
	}
	affinities = p.Apply(neural.Sigmoid, scores)
	return affinities, p.Add(affinities, p.Repeat(e.correction, x))
}

// SharedExpert is the expert that all of Qwen's tokens go to, each through a sigmoid gate.
type SharedExpert struct{ Expert FeedForward }

// Load reads the weights.
func (s SharedExpert) Load(l graph.Loader) graph.Block {
	return &sharedExpert{
		expert: s.Expert.Load(l.Under("shared_expert.")),
		gate:   l.Projection(graph.Dense("shared_expert_gate", 1, s.Expert.Hidden).Exact()),
	}
}

type sharedExpert struct {
	expert graph.Block
	gate   *graph.Projection
}

func (e *sharedExpert) Forward(p *graph.Pass, x graph.Value) graph.Value {
	gate := p.Apply(neural.Sigmoid, p.Project(e.gate, x))
	return p.ScaleByHead(e.expert.Forward(p, x), gate)
}
