package block

import (
	"math"

	"github.com/linattn/linattn/internal/graph"
	"github.com/linattn/linattn/internal/neural"
)

// TimeMix is the mixer of RWKV-7: the DPLR rule, whose inputs each blend a token with the one before it. Its
// weights have the names of flash-linear-attention.
type TimeMix struct {
	Hidden            int
	Heads, ValueWidth int // The keys of all the heads are as wide as a token.
	Ranks             TimeMixRanks
	NormEpsilon       float64 // of the output's group norm
	KeyEpsilon        float64 // of the removal key's L2 norm
	Values            ValueResidual
}

// TimeMixRanks are those of the projections of low rank in a [TimeMix].
type TimeMixRanks struct{ Decay, Rate, Value, Gate int }

// A ValueResidual is what a [TimeMix] has to do with the values of the model's first layer.
type ValueResidual int

// The first layer passes its values on, and each later one moves its own toward them.
const (
	FirstValues       ValueResidual = iota
	TowardFirstValues               // for a later layer
	TowardZeros                     // for a later layer, if the first is softmax attention
)

func (s TimeMix) keyWidth() int { return s.Hidden / s.Heads }
func (s TimeMix) values() int   { return s.Heads * s.ValueWidth }

// Load reads the weights.
func (s TimeMix) Load(l graph.Loader) graph.Block {
	rule := l.Recurrence(graph.Operator{
		Rule:  graph.DPLR,
		Heads: s.Heads, KeyWidth: s.keyWidth(), ValueWidth: s.ValueWidth,
		Scale: 1,
	})
	exact := func(name string, rank int) lowRank {
		down, up := lowRankStacks(name, s.Hidden, rank, s.Hidden)
		return lowRank{down: l.Projection(down.Exact()), up: l.Projection(up.WithBias(true).Exact())}
	}
	gateDown, gateUp := lowRankStacks("g_lora", s.values(), s.Ranks.Gate, s.Hidden)

	return &timeMix{
		TimeMix: s,

		rule:        rule,
		shift:       l.Shift(s.Hidden),
		mu:          loadShiftShares(l, s.Hidden),
		receptance:  l.Projection(graph.Dense("r_proj", s.Hidden, s.Hidden)),
		key:         l.Projection(graph.Dense("k_proj", s.Hidden, s.Hidden)),
		value:       s.loadValues(l),
		decay:       exact("w_lora", s.Ranks.Decay),
		rate:        exact("a_lora", s.Ranks.Rate),
		gate:        lowRank{down: l.Projection(gateDown), up: l.Projection(gateUp)},
		fastest:     l.Multiplier(graph.Span{Cols: s.Hidden, Factor: -math.Exp(-0.5)}),
		minusOne:    l.Multiplier(graph.Span{Cols: s.Hidden, Factor: -1}),
		removal:     l.Vector("k_k", s.Hidden, s.Hidden),
		removalNorm: l.L2Norm(s.Heads, s.keyWidth(), s.KeyEpsilon),
		replacement: l.Vector("k_a", s.Hidden, s.Hidden),
		bonus:       l.Vector("r_k", s.Hidden, s.Heads, s.keyWidth()),
		norm: l.LayerNorm("g_norm", graph.LayerNormSettings{
			Channels: s.values(), Groups: s.Heads,
			Epsilon: s.NormEpsilon, Bias: true,
		}),
		out: l.Projection(graph.Dense("o_proj", s.Hidden, s.values())),
	}
}

type timeMix struct {
	TimeMix
	rule                 *graph.Recurrence
	shift                *graph.Conv
	mu                   shiftShares
	receptance, key, out *graph.Projection
	value                graph.Block
	decay, rate, gate    lowRank
	fastest              *graph.Vector // the logarithm of the fastest decay
	minusOne             *graph.Vector
	removal, replacement *graph.Vector // ξ and α in the paper
	bonus                *graph.Vector // ρ
	removalNorm, norm    graph.Block
}

func (m *timeMix) Forward(p *graph.Pass, x graph.Value) graph.Value {
	previous := p.Convolve(m.shift, x)
	shifted := func(mu *graph.Vector) graph.Value { return p.Lerp(x, previous, p.Repeat(mu, x)) }

	r := p.Project(m.receptance, shifted(m.mu.r))
	k := p.Project(m.key, shifted(m.mu.k))
	v := m.value.Forward(p, shifted(m.mu.v))
	a := p.Apply(neural.Sigmoid, m.rate.project(p, neural.Identity, shifted(m.mu.a)).LastUse())
	logW := p.Gate(p.Repeat(m.fastest, x), neural.Sigmoid, m.decay.project(p, neural.Tanh, shifted(m.mu.w)))
	g := m.gate.project(p, neural.Sigmoid, shifted(m.mu.g))

	// At the in-context rate a, the state forgets what it holds under the key κ, and learns v under the key k.
	kappa := m.removalNorm.Forward(p, p.Scale(m.removal, k).LastUse())
	k = p.Lerp(k.LastUse(), p.Multiply(k, a), p.Repeat(m.replacement, k))
	removed := p.Multiply(a.LastUse(), kappa)
	o := p.Recur(m.rule, graph.Operands{Q: r, K: k, V: v, A: p.Scale(m.minusOne, kappa.LastUse()), B: removed, G: logW})

	// The token's own value gets a bonus, which does not go through the state.
	bonus := p.ScaleByHead(v.LastUse(), p.DotByHead(m.Heads, p.Scale(m.bonus, r.LastUse()), k))
	o = p.Add(m.norm.Forward(p, o.LastUse()).LastUse(), bonus)
	return p.Project(m.out, p.Multiply(o.LastUse(), g))
}

// shiftShares say how much of the previous token each input takes, channel by channel.
type shiftShares struct{ r, w, k, v, a, g *graph.Vector }

// loadShiftShares reads a tensor for each input, or the rows of x_x, which has them all in older checkpoints.
func loadShiftShares(l graph.Loader, hidden int) shiftShares {
	names := []string{"x_r", "x_w", "x_k", "x_v", "x_a", "x_g"}
	var mu []*graph.Vector
	if l.Has("x_x") {
		mu = l.Unstack("x_x", names, hidden, 1, 1, hidden)
	} else {
		for _, name := range names {
			mu = append(mu, l.Vector(name, hidden, 1, 1, hidden))
		}
	}
	return shiftShares{r: mu[0], w: mu[1], k: mu[2], v: mu[3], a: mu[4], g: mu[5]}
}

// A lowRank is two projections with a narrow value between them.
type lowRank struct{ down, up *graph.Projection }

func lowRankStacks(name string, outputs, rank, inputs int) (down, up graph.Stack) {
	return graph.Dense(name+".lora.0", rank, inputs), graph.Dense(name+".lora.2", outputs, rank)
}

// project returns up(f(down(x))).
func (w lowRank) project(p *graph.Pass, f neural.Activation, x graph.Value) graph.Value {
	return p.Project(w.up, p.Apply(f, p.Project(w.down, x).LastUse()))
}
