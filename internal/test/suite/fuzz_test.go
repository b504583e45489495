package suite

import (
	"errors"
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/linattn/linattn/gla"
	"github.com/linattn/linattn/internal/check/rules"
	"github.com/linattn/linattn/internal/check/synth"
	"github.com/linattn/linattn/internal/rule"
)

// An edit changes one tensor of a call, or one of its other arguments. n picks among its variants.
type edit func(a *arguments, x **floats, n int)

var edits = []edit{
	removeTensor, shortenAxis, replaceWithZeros, aliasAnother, spoilElement, setScale, addOffset, setOptions,
}

func removeTensor(_ *arguments, x **floats, n int) { *x = inTurn(n, nil, new(floats)) }

func hasElements(x *floats) bool { return x != nil && len(x.Raw()) > 0 }

func shortenAxis(_ *arguments, x **floats, n int) {
	if hasElements(*x) {
		axis := n % (*x).Rank()
		*x = (*x).Slice(axis, 0, n/4%(*x).Dim(axis))
	}
}

func replaceWithZeros(_ *arguments, x **floats, n int) {
	shape := []int{n % 2, n / 2 % 4, n / 8 % 5, n / 40, 1}
	rank := 1 + n%len(shape)
	*x = zeros(shape[:rank]...)
}

func aliasAnother(a *arguments, x **floats, n int) { *x = *inTurn(n, append(a.tensors(), x)...) }

func spoilElement(_ *arguments, x **floats, n int) {
	if hasElements(*x) {
		elements := (*x).Raw()
		elements[n%len(elements)] = inTurn(n, nan, inf, -inf, 1)
	}
}

func setScale(a *arguments, _ **floats, n int) {
	a.Scale = inTurn(n, 0, -1, math.NaN(), math.Inf(1), 1e-300)
}

func addOffset(a *arguments, _ **floats, n int) {
	if a.Offsets == nil {
		a.Offsets = []int{0}
	}
	a.Offsets = append(a.Offsets, int(int8(n)))
}

func setOptions(a *arguments, _ **floats, n int) {
	a.opt = rule.Options{ChunkSize: 9 * int(int8(n)), Workers: inTurn(n, -1, 0, 1, 2, 3)}
}

// tensors returns every field that holds a tensor.
func (a *arguments) tensors() []**floats {
	return slices.Concat(inputFields(&a.inputs), outputFields(&a.grad), destinationFields(&a.destinations))
}

// isDocumented reports whether an error wraps one of those that a rule's package lists.
func isDocumented(op *rule.Rule, err error) bool {
	sentinels := []error{gla.ErrShape, gla.ErrOffsets, gla.ErrOption, gla.ErrOverlap}
	for _, d := range op.All() {
		if d.Legal != nil {
			sentinels = append(sentinels, d.Legal.Err)
		}
	}
	return slices.ContainsFunc(sentinels, func(sentinel error) bool { return errors.Is(err, sentinel) })
}

// FuzzArguments edits a good call. Each three bytes of the script pick a tensor, an edit and its
// variant. The call must then work, or be refused with nothing written, and the oracle must
// take the same inputs.
func FuzzArguments(f *testing.F) {
	for whichRule := range uint8(len(rules.All)) {
		f.Add(whichRule, []byte{})
		for whichEdit := range byte(len(edits)) {
			f.Add(whichRule, []byte{whichEdit, whichEdit, 0})
			f.Add(whichRule, []byte{whichEdit + 3, whichEdit, 16, 8, whichEdit, 255})
		}
	}
	f.Fuzz(func(t *testing.T, whichRule uint8, script []byte) {
		op := inTurn(int(whichRule), rules.All...)
		a := goodArguments(t, op)
		tensors := a.tensors()
		for ; len(script) >= 3; script = script[3:] {
			x := inTurn(int(script[0]), tensors...)
			apply := inTurn(int(script[1]), edits...)
			apply(a, x, int(script[2]))
		}

		oracleErr := oracleForward(a)
		_, ruleErr := rule.Forward(a.inputs, rule.Options{})
		require.Equal(t, oracleErr == nil, ruleErr == nil, "rule: %v; oracle: %v", ruleErr, oracleErr)

		for _, try := range []attempt{forwardInto, backwardInto} {
			before := a.writtenBits()
			if err := try(a); err != nil {
				require.True(t, isDocumented(op, err), err)
				require.Equal(t, before, a.writtenBits())
			}
		}
	})
}

// FuzzParity holds a call of any rule, shape, gate and chunk size to the oracle.
func FuzzParity(f *testing.F) {
	for i := range uint8(max(len(regimes), len(rules.All))) {
		f.Add(uint64(i), 13*uint16(i), 11*uint16(i), i, 5*i, 70-3*i, i, i, i, 7*i)
	}
	f.Fuzz(func(
		t *testing.T, seed uint64, length, chunk uint16, whichRule, k, v, heads, gate, regime, split uint8,
	) {
		op := inTurn(int(whichRule), rules.All...)
		groups := []headCounts{{q: 1, k: 1, v: 1}, {q: 4, k: 1, v: 2}, {q: 2, k: 1, v: 4}, {q: 3, k: 3, v: 3}}
		spec := inTurn(int(heads), groups...).of(synth.Spec{
			Rule:   op,
			T:      int(length % 700),
			K:      1 + int(k%70),
			V:      1 + int(v%70),
			Gate:   inTurn(int(gate), synth.Gates(op)...),
			Regime: inTurn(int(regime), regimes...).draw,
			State:  seed%2 == 0,
			Norm:   seed%4 < 2,
			Seed:   seed,
		})

		// A head of a few elements can cancel to nothing by chance, and no float32 kernel has a
		// small relative error then. So the heads are either large, or sums of positive terms.
		onlyAdds := rules.Of(op).OnlyAdds
		if !onlyAdds {
			spec.T += 16
			spec.K += 15
			spec.V += 15
		}
		spec.Offsets = []int{0, min(int(split), spec.T), spec.T}
		c := draw(t, spec)
		if onlyAdds {
			for _, x := range present(&c.in.Q, &c.in.K, &c.in.V, &c.in.State, &c.grad.O, &c.grad.State) {
				*x = mapped(*x, func(_ int, value float32) float32 { return 0.1 + max(value, -value) })
			}
		}

		c.opt = rule.Options{ChunkSize: int(chunk % (rule.MaxChunk + 1)), Workers: int(seed % 3)}
		c.requireParity(c.expect())
	})
}
