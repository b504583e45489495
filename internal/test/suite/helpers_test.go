package suite

import (
	"cmp"
	"flag"
	"math/rand/v2"
	"runtime"
	"testing"

	"github.com/linattn/linattn/internal/check/rules"
	"github.com/linattn/linattn/internal/check/synth"
	"github.com/linattn/linattn/internal/rule"
)

var long = flag.Bool("long", false, "run the tests at the sizes that docs/numerics.md quotes")

// A size is how large a test is under -short, with no flag, and under -long.
type size struct {
	short, usual int
	long         int // defaults to usual
}

// chosen returns the size that the flags ask for.
func (s size) chosen() int {
	switch {
	case *long:
		return cmp.Or(s.long, s.usual)
	case testing.Short():
		return s.short
	}
	return s.usual
}

// eachRule runs a subtest for every rule, side by side.
func eachRule(t *testing.T, test func(*testing.T, *rule.Rule)) {
	eachRuleInTurn(t, func(t *testing.T, op *rule.Rule) {
		t.Parallel()
		test(t, op)
	})
}

// eachRuleInTurn is for tests that watch the whole process.
func eachRuleInTurn(t *testing.T, test func(*testing.T, *rule.Rule)) {
	for _, op := range rules.All {
		t.Run(op.Name, func(t *testing.T) { test(t, op) })
	}
}

// skipWithout skips a test that needs an operand which the rule lacks.
func skipWithout(t *testing.T, op *rule.Rule, id rule.ID) {
	if !op.Has(id) {
		t.Skip("the rule lacks an operand that this test needs")
	}
}

// withProcs lets Workers exceed this machine's cores for one test.
func withProcs(t *testing.T, n int) {
	previous := runtime.GOMAXPROCS(n)
	t.Cleanup(func() { runtime.GOMAXPROCS(previous) })
}

// gateWidths returns the kinds of gate that give a rule each shape of G that it takes, with
// a Gamma if it has one. A rule with no G gets the one kind None.
func gateWidths(op *rule.Rule) []synth.Gate {
	switch {
	case !op.Has(rule.G):
		return []synth.Gate{synth.None}
	case op.Operands[rule.G].OptionalLastAxis:
		return []synth.Gate{synth.GammaToken, synth.GammaKey}
	}
	return []synth.Gate{synth.GammaKey}
}

// inTurn returns the choices one after another as i grows, and then starts again.
func inTurn[T any](i int, choices ...T) T { return choices[i%len(choices)] }

// oneOf returns one of the choices at random.
func oneOf[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }
