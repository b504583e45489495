package synth

import (
	"math"
	"math/rand/v2"

	"github.com/linattn/linattn/internal/rule"
)

// A Gate is a kind of gate. A rule that lacks some part of it gets the other parts.
type Gate string

// The kinds of gate.
const (
	None       Gate = "none"
	Gamma      Gate = "gamma" // a constant for each head, as in the first Lightning layer
	Token      Gate = "token" // a G with one gate for each token and head
	Key        Gate = "key"   // a G with its last axis too, which for most rules is the keys'
	GammaToken Gate = "gamma+token"
	GammaKey   Gate = "gamma+key"
)

// Gates lists the kinds that a rule has.
func Gates(op *rule.Rule) []Gate {
	var kinds []Gate
	for _, kind := range []Gate{None, Gamma, Token, Key, GammaToken, GammaKey} {
		if kind.suits(op) {
			kinds = append(kinds, kind)
		}
	}
	return kinds
}

func (g Gate) hasGamma() bool { return g == Gamma || g == GammaToken || g == GammaKey }
func (g Gate) perToken() bool { return g == Token || g == GammaToken }
func (g Gate) perKey() bool   { return g == Key || g == GammaKey }

// suits reports whether a rule takes exactly this kind of gate.
func (g Gate) suits(op *rule.Rule) bool {
	declared := op.Operands[rule.G]
	switch {
	case g.hasGamma() && !op.Has(rule.Gamma):
		return false
	case g.perToken():
		return declared != nil && declared.OptionalLastAxis
	case g.perKey():
		return declared != nil
	}
	return declared == nil || !declared.Required
}

// shapeOfG returns the shape of G that is nearest to this kind, or nil for no G.
func (g Gate) shapeOfG(p *rule.Problem) []int {
	declared := p.Rule.Operands[rule.G]
	switch {
	case declared == nil:
		return nil
	case g.perToken() && declared.OptionalLastAxis:
		return p.Shape(rule.G)[:3]
	case g.perToken() || g.perKey() || declared.Required:
		return p.Shape(rule.G)
	}
	return nil
}

// Mild draws gates as a GLA layer at the start of training makes them.
func Mild(r *rand.Rand) float64 { return -math.Log1p(math.Exp(r.NormFloat64())) / 16 }
