package attention_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/linattn/linattn/gla"
	"github.com/linattn/linattn/internal/check/rules"
	"github.com/linattn/linattn/internal/check/synth"
	"github.com/linattn/linattn/internal/rule"
)

func TestCache(t *testing.T) {
	for _, queries := range []int{1, 5, 70, 300} {
		t.Run(fmt.Sprint(queries, " queries"), func(t *testing.T) {
			in, grad := synth.Spec{Rule: rules.Softmax, T: 550, Hq: 3, H: 1, K: 8, V: 5}.Make()
			in, grad = lastQueries(in, grad, queries)
			requireParity(t, in, grad)
		})
	}
}

// packedCaches returns a prefill, a cache without queries, an empty sequence, a step and a draft.
func packedCaches() (inputs, outputs) {
	in, grad := synth.Spec{Rule: rules.Softmax, T: 1300, Hq: 4, Hk: 1, H: 2, K: 8, V: 5}.Make()
	in, grad = lastQueries(in, grad, 76)
	in.Offsets = []int{0, 70, 70, 70, 71, 76}
	in.KeyOffsets = []int{0, 70, 100, 100, 700, 1300}
	return in, grad
}

func TestPackedCaches(t *testing.T) {
	withProcs(t, 4)
	in, grad := packedCaches()
	requireParity(t, in, grad)
	require.Equal(t, run(t, in, grad, rule.Options{Workers: 1}), run(t, in, grad, rule.Options{Workers: 4}))
}

// The cache has 17 segments, so two workers take them two at a time, and the last task has one.
func TestRunsOfSegmentsChangeNoBits(t *testing.T) {
	withProcs(t, 2)
	in, grad := synth.Spec{Rule: rules.Softmax, T: 8300, Hq: 3, H: 1, K: 8, V: 5}.Make()
	in, grad = lastQueries(in, grad, 1)
	require.Equal(t, run(t, in, grad, rule.Options{Workers: 1}), run(t, in, grad, rule.Options{Workers: 2}))
}

func TestKeysWithoutQueriesGetZeroGradients(t *testing.T) {
	in, grad := packedCaches()
	d := rule.NewGradients(in)
	change(d.K, func(float32) float32 { return nan })
	change(d.V, func(float32) float32 { return nan })
	require.NoError(t, rule.BackwardInto(d, in, grad, rule.Options{}))
	require.Equal(t, make([]float32, 30*8), d.K.Slice(1, 70, 100).Data())
	require.Equal(t, make([]float32, 30*2*5), d.V.Slice(1, 70, 100).Data())
}

func TestBadCaches(t *testing.T) {
	cases := []struct {
		change  func(*inputs)
		err     error
		message string
	}{
		{
			change:  func(in *inputs) { in.K, in.V = in.K.Slice(1, 0, 75), in.V.Slice(1, 0, 75) },
			err:     gla.ErrShape,
			message: "K has shape [1 75 1 8], want at least the 76 tokens of Q",
		},
		{
			change:  func(in *inputs) { in.V = in.V.Slice(1, 0, 76) },
			err:     gla.ErrShape,
			message: "V has shape [1 76 2 5], want [1 1300 2 5] = [B Tk H V]",
		},
		{
			change:  func(in *inputs) { in.KeyOffsets = nil },
			err:     gla.ErrOffsets,
			message: "KeyOffsets is nil, want it set because K has 1300 tokens and Q has 76",
		},
		{
			change:  func(in *inputs) { in.Offsets = nil },
			err:     gla.ErrOffsets,
			message: "KeyOffsets has 6 elements, want the 0 of Offsets",
		},
		{
			change:  func(in *inputs) { in.KeyOffsets[5] = 1299 },
			err:     gla.ErrOffsets,
			message: "KeyOffsets[5] is 1299, want the last to be Tk = 1300",
		},
		{
			change:  func(in *inputs) { in.KeyOffsets[4] = 1296 },
			err:     gla.ErrOffsets,
			message: "KeyOffsets gives sequence 4 only 4 keys, want at least its 5 queries",
		},
		{
			change:  func(in *inputs) { in.Rule = rules.DeltaFormer },
			err:     gla.ErrShape,
			message: "K has shape [1 1300 1 8], want [1 76 1 8] = [B T Hk K]",
		},
	}
	for _, c := range cases {
		t.Run(c.message, func(t *testing.T) {
			in, _ := packedCaches()
			c.change(&in)
			_, err := rule.Forward(in, rule.Options{})
			require.ErrorIs(t, err, c.err)
			require.ErrorContains(t, err, c.message)
		})
	}
}
