// Package synth makes seeded random inputs for tests, benchmarks and the command.
package synth

import (
	"cmp"
	"math/rand/v2"

	"github.com/linattn/linattn/decay"
	"github.com/linattn/linattn/gla"
	"github.com/linattn/linattn/internal/check/random"
	"github.com/linattn/linattn/internal/check/rules"
	"github.com/linattn/linattn/internal/operand"
	"github.com/linattn/linattn/internal/rule"
	"github.com/linattn/linattn/tensor"
)

// A Spec describes a call. It suits any rule, because a rule gets only the inputs that it declares.
type Spec struct {
	Rule *rule.Rule

	B       int // defaults to 1
	T       int
	Hq, Hk  int // default to H
	H, K, V int
	M       int // the width of a rule's own vector, if that is neither K nor V; defaults to K
	Offsets []int

	Gate   Gate
	Regime random.Draw // draws each element of G; defaults to [Mild]

	// State asks for an initial state, and for a gradient at the final one.
	State bool

	// Norm asks a rule that can normalise its queries and keys to do so. Without it, such a
	// rule's keys are drawn with length 1.
	Norm bool

	Seed uint64
}

// Make returns the inputs and the gradients at the outputs. They are normal draws, apart from
// the gates and from whatever the rule's [rules.Entry] draws in its own way.
func (s Spec) Make() (in rule.Args[float32, float32], grad rule.Results[float32, float32]) {
	r := rand.New(rand.NewPCG(s.Seed, 0))
	normal := func(shape ...int) *tensor.Tensor[float32] { return random.Fill(r, random.Normal, shape...) }
	p := s.dimensions()

	in = rule.Args[float32, float32]{Rule: s.Rule, Offsets: s.Offsets}
	in.Q = normal(p.B, p.T, p.Hq, p.K)
	in.K = normal(p.B, p.T, p.Hk, p.K)
	in.V = normal(p.B, p.T, p.H, p.V)
	if hasOwnWidth(s.Rule) {
		// The other shapes read that width from this vector.
		in.Own[0] = normal(p.B, p.T, p.Heads(rule.Own), cmp.Or(s.M, s.K))
		operand.Bind(&p.Values[rule.Own], s.Rule.Operands[rule.Own].Name, in.Own[0])
	}

	grad.O = normal(p.Shape(rule.O)...)
	if s.State && s.Rule.Has(rule.State) {
		in.State = normal(p.Shape(rule.State)...)
		grad.State = normal(p.Shape(rule.FinalState)...)
	}
	if shape := s.Gate.shapeOfG(p); shape != nil {
		in.G = random.Fill(r, s.regime(), shape...)
	}
	if s.Gate.hasGamma() && s.Rule.Has(rule.Gamma) {
		const layer, layers = 0, 20 // the first layer has the steepest decays
		in.Gamma = decay.Lightning(s.H, layer, layers)
	}
	if s.Norm && s.Rule.HasNorm {
		in.NormEpsilon = 1e-6
	}
	if draw := rules.Of(s.Rule).Draw; draw != nil {
		draw(r, &in)
	}
	return in, grad
}

// dimensions returns a problem that has the spec's dimensions, and no operands.
func (s Spec) dimensions() *rule.Problem {
	p := &rule.Problem{
		Rule: s.Rule,
		B:    cmp.Or(s.B, 1),
		T:    s.T,
		Tk:   s.T,
		Hq:   cmp.Or(s.Hq, s.H),
		Hk:   cmp.Or(s.Hk, s.H),
		H:    s.H,
		K:    s.K,
		V:    s.V,
	}
	p.Ho = max(p.Hq, p.H)
	p.N = p.B
	if s.Offsets != nil {
		p.N = len(s.Offsets) - 1
	}
	return p
}

func (s Spec) regime() random.Draw {
	if s.Regime == nil {
		return Mild
	}
	return s.Regime
}

// hasOwnWidth reports whether the rule's first own vector has a width that is neither K nor V.
func hasOwnWidth(op *rule.Rule) bool {
	if !op.Has(rule.Own) {
		return false
	}
	width := op.Operands[rule.Own].Axes[3]
	return width != rule.KeyWidth && width != rule.ValueWidth
}

// As returns the arguments with the tokens' vectors and the gradient of O stored as To.
func As[To, From gla.Element](
	in rule.Args[From, float32], grad rule.Results[From, float32],
) (rule.Args[To, float32], rule.Results[To, float32]) {
	same := func(t *tensor.Tensor[float32]) *tensor.Tensor[float32] { return t }
	converted := rule.Results[To, float32]{O: tensor.Convert[To](grad.O), State: grad.State}
	return rule.Map(in, tensor.Convert[To, From], same), converted
}
