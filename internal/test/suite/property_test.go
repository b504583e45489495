package suite

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/linattn/linattn/internal/check/rules"
	"github.com/linattn/linattn/internal/check/synth"
	"github.com/linattn/linattn/internal/check/verify"
	"github.com/linattn/linattn/internal/rule"
	"github.com/linattn/linattn/internal/work"
	"github.com/linattn/linattn/tensor"
)

// chunkSizes returns every chunk size from 64 to 256, and a few others. -short gets a sample.
func chunkSizes() []int {
	if testing.Short() {
		return []int{1, 16, 17, 64, 111, 256}
	}
	sizes := []int{1, 16, 17, rule.MaxChunk}
	for chunk := 63; chunk <= 257; chunk++ {
		sizes = append(sizes, chunk)
	}
	return sizes
}

// A trial is one seeded case for one chunk size.
type trial struct {
	t     *testing.T
	op    *rule.Rule
	chunk int
	r     *rand.Rand
}

// eachChunkSize runs a trial of a rule for each chunk size, until one fails.
func eachChunkSize(t *testing.T, op *rule.Rule, test func(trial)) {
	for _, chunk := range chunkSizes() {
		passed := t.Run(fmt.Sprint("chunk=", chunk), func(t *testing.T) {
			test(trial{t: t, op: op, chunk: chunk, r: rand.New(rand.NewPCG(uint64(chunk), 0))})
		})
		if !passed {
			return
		}
	}
}

// boundary returns a length of at least 40 tokens that is a whole number of chunks.
func (tr trial) boundary() int {
	chunks := work.CeilDiv(40, tr.chunk)
	if tr.chunk < rule.MaxChunk {
		chunks += tr.r.IntN(2)
	}
	return chunks * tr.chunk
}

// nearBoundary returns a length just short of a boundary, on it, just past it or well past it.
func (tr trial) nearBoundary() int {
	return tr.boundary() + oneOf(tr.r, -1-tr.r.IntN(3), 0, 1, 2+tr.r.IntN(20))
}

// draw returns a call of some length. The kinds of gate take turns as the chunk size grows.
func (tr trial) draw(length int) call {
	oddWidth := func() int { return 5 + 2*tr.r.IntN(8) }
	spec := synth.Spec{
		Rule:  tr.op,
		T:     length,
		H:     1,
		K:     oddWidth(),
		V:     oddWidth(),
		M:     oddWidth(),
		Gate:  inTurn(tr.chunk, synth.Gates(tr.op)...),
		State: oneOf(tr.r, true, true, false),
		Norm:  oneOf(tr.r, true, false),
		Seed:  tr.r.Uint64(),
	}
	return draw(tr.t, spec).withChunk(tr.chunk)
}

// onSets returns a call on the instruction sets that this trial covers. The sets share the code
// that cuts chunks, so the slower ones need only a sample of the sizes.
func (tr trial) onSets(c call) []call {
	if tr.chunk <= 17 || tr.chunk%7 == 1 {
		return c.onEachSet()
	}
	return []call{c}
}

// innerToken returns a token of the call other than its first.
func (tr trial) innerToken(c call) int { return 1 + tr.r.IntN(c.length()-1) }

// A length that ends on a boundary of one chunk size ends past a boundary of the size below, and
// short of one of the size above. So one result of the oracle serves three sizes, and each size
// meets all three kinds of length.
func TestParityAtEveryChunkSize(t *testing.T) {
	eachRule(t, func(t *testing.T, op *rule.Rule) {
		eachChunkSize(t, op, func(tr trial) {
			c := tr.draw(tr.boundary())
			want := c.expect()
			for _, c := range tr.onSets(c) {
				for chunk := tr.chunk - 1; chunk <= min(tr.chunk+1, rule.MaxChunk); chunk++ {
					c.withChunk(chunk).requireParity(want)
				}
			}
		})
	})
}

func TestCausality(t *testing.T) {
	eachRule(t, func(t *testing.T, op *rule.Rule) {
		eachChunkSize(t, op, func(tr trial) {
			c := tr.draw(tr.nearBoundary())
			firstChanged := tr.innerToken(c)
			changed := rule.Map(c.in, copyOf, copyOf)
			for id, input := range rule.Each(&changed) {
				if *input != nil && op.Operands[id].HasTokens() {
					scale((*input).Slice(tokenAxis, firstChanged, c.length()), 0.5)
				}
			}

			past := span{tokenAxis, 0, firstChanged}
			next := span{tokenAxis, firstChanged, firstChanged + 1}
			for _, c := range tr.onSets(c) {
				before := c.forward().O
				c.in = changed
				after := c.forward().O
				c.requireSameBits(verify.O, past.of(before), past.of(after))
				require.NotEqual(tr.t, next.of(before).Data(), next.of(after).Data())
			}
		})
	})
}

func TestLinearityInV(t *testing.T) {
	eachRule(t, func(t *testing.T, op *rule.Rule) {
		if !rules.Of(op).LinearInV {
			t.Skip("the rule is not linear in V")
		}
		eachChunkSize(t, op, func(tr trial) {
			combine := func(a, b *floats) *floats {
				sum, err := tensor.AddScaled(a, -2, b)
				require.NoError(tr.t, err)
				return sum
			}
			for _, first := range tr.onSets(tr.draw(tr.nearBoundary())) {
				second := first
				second.in.V = first.grad.O // which is another draw in the same shape
				second.in.State = nil
				combined := first
				combined.in.V = combine(first.in.V, second.in.V)

				a := first.named(first.forward())
				b := second.named(second.forward())
				for name, got := range combined.named(combined.forward()) {
					combined.requireClose(name, combine(a[name], b[name]), got)
				}
			}
		})
	})
}

// The early part hands its final state to the late part, which hands back the gradient at it.
// Both are held to the whole sequence at the default chunk size.
func TestSplitEqualsWhole(t *testing.T) {
	eachRule(t, func(t *testing.T, op *rule.Rule) {
		skipWithout(t, op, rule.State)
		eachChunkSize(t, op, func(tr trial) {
			c := tr.draw(tr.nearBoundary())
			split := tr.innerToken(c)
			whole := c.withChunk(0).run()
			for _, c := range tr.onSets(c) {
				for name, got := range runInTwoParts(c, split) {
					c.requireClose(name, whole[name], got)
				}
			}
		})
	})
}

// runInTwoParts returns all results but the gradient at Gamma, which each part has only a share of.
func runInTwoParts(c call, split int) verify.Results {
	early := c.tokens(0, split)
	late := c.tokens(split, c.length())
	late.in.State = early.forward().State
	lateResults := late.run()
	early.grad.State = lateResults[c.nameOf(rule.State)]

	joined := verify.Results{}
	for name, result := range early.run() {
		switch name {
		case c.nameOf(rule.Gamma):
		case c.nameOf(rule.State):
			joined[name] = result
		case c.nameOf(rule.FinalState):
			joined[name] = lateResults[name]
		default:
			shape := result.Shape()
			shape[tokenAxis] = c.length()
			joined[name] = zeros(shape...)
			copy(joined[name].Data(), slices.Concat(result.Data(), lateResults[name].Data()))
		}
	}
	return joined
}

// The chunk size shows in the rounding, so an option that was ignored would not.
func TestChunkSizeIsHonoured(t *testing.T) {
	eachRule(t, func(t *testing.T, op *rule.Rule) {
		skipWithout(t, op, rule.State)
		const chunk = 64
		c := draw(t, synth.Spec{Rule: op, T: 200, H: 1, K: 16, V: 16, Gate: synth.Token})
		single := c.withChunk(chunk).run()
		double := c.withChunk(2 * chunk).run()
		firstChunk := span{tokenAxis, 0, chunk}
		for _, name := range []string{verify.O, verify.DQ} {
			c.requireSameBits(name, firstChunk.of(single[name]), firstChunk.of(double[name]))
			require.NotEqual(t, at(single[name], tokenAxis, chunk), at(double[name], tokenAxis, chunk))
		}
		require.NotEqual(t, single[verify.DV], double[verify.DV])
	})
}
