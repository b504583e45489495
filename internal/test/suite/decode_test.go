package suite

import (
	"testing"

	"github.com/linattn/linattn/internal/check/synth"
	"github.com/linattn/linattn/internal/rule"
)

func TestDecodingRegimes(t *testing.T) {
	length := size{short: 30, usual: 300, long: 4096}.chosen()
	eachRule(t, func(t *testing.T, op *rule.Rule) {
		skipWithout(t, op, rule.State)
		eachRegime(t, synth.Spec{Rule: op, T: length, H: 1, K: 18, V: 19}, func(c call) worstErrors {
			want := c.expectOutputs()
			worst := worstErrors{}
			for _, c := range c.onEachSet() {
				worst.add(c.requireAgrees(want, c.named(c.decode(0))))
			}
			return worst
		})
	})
}

func TestPrefillThenDecode(t *testing.T) {
	const prefill = 21
	steps := size{short: 3, usual: 19}.chosen()
	eachRule(t, func(t *testing.T, op *rule.Rule) {
		skipWithout(t, op, rule.State)
		spec := synth.Spec{Rule: op, B: 2, T: prefill + steps, K: 21, V: 37, State: true, Norm: true}
		for _, gate := range synth.Gates(op) {
			spec.Gate = gate
			for _, heads := range []headCounts{{q: 2, k: 2, v: 2}, {q: 6, k: 2, v: 2}, {q: 2, k: 1, v: 4}} {
				c := draw(t, heads.of(spec))
				want := c.expectOutputs()
				for _, c := range c.onEachSet() {
					c.requireAgrees(want, c.named(c.decode(prefill)))
				}
			}
		}
	})
}

// A step takes 16 heads at a time and a task has 32, so these groups of heads straddle both.
func TestStepsOfManyHeads(t *testing.T) {
	eachRule(t, func(t *testing.T, op *rule.Rule) {
		skipWithout(t, op, rule.State)
		spec := synth.Spec{Rule: op, T: 2, K: 5, V: 6, State: true, Norm: true}
		for _, gate := range synth.Gates(op) {
			spec.Gate = gate
			for _, heads := range []headCounts{{q: 7, k: 5, v: 35}, {q: 36, k: 6, v: 18}} {
				c := draw(t, heads.of(spec))
				c.requireAgrees(c.expectOutputs(), c.named(c.decode(0)))
			}
		}
	})
}
