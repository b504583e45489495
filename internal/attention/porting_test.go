package attention_test

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/linattn/linattn/deltaformer"
	"github.com/linattn/linattn/internal/check/random"
	"github.com/linattn/linattn/softmax"
	"github.com/linattn/linattn/tensor"
)

// These tests follow the recipes in docs/porting.md, against the other libraries' matrix forms.

// headMatrix returns one head of a [1,T,H,·] tensor, with a row for each token.
func headMatrix(x *tensor.Tensor[float32], head int) *mat.Dense {
	return mat.NewDense(x.Dim(1), x.Dim(3), tensor.Convert[float64](x.Slice(2, head, head+1)).Contiguous().Data())
}

// trilSoftmax returns the softmax of each row of q·kᵀ/√K, over the columns that lie no further
// right than a diagonal. A row with no such column is zeros.
func trilSoftmax(q, k *mat.Dense, diagonal int) *mat.Dense {
	_, width := q.Dims()
	var weights mat.Dense
	weights.Mul(q, k.T())
	weights.Apply(func(i, j int, score float64) float64 {
		if j > i+diagonal {
			return 0
		}
		return math.Exp(score / math.Sqrt(float64(width)))
	}, &weights)
	for i := range weights.RawMatrix().Rows {
		if row := weights.RawRowView(i); i+diagonal >= 0 {
			floats.Scale(1/floats.Sum(row), row)
		}
	}
	return &weights
}

func TestPortingScaledDotProductAttention(t *testing.T) {
	const queries, keys, queryHeads, keyHeads = 5, 12, 4, 2
	r := rand.New(rand.NewPCG(1, 1))
	headsFirst := func(heads, tokens int) *tensor.Tensor[float32] {
		return random.Fill(r, random.Normal, 1, heads, tokens, 6).Permute(0, 2, 1, 3)
	}
	in := softmax.Inputs[float32]{
		Q: headsFirst(queryHeads, queries),
		K: headsFirst(keyHeads, keys),
		V: headsFirst(keyHeads, keys),
	}
	out, err := softmax.Forward(in, softmax.Options{})
	require.NoError(t, err)

	for head := range queryHeads {
		shared := head / (queryHeads / keyHeads) // as repeat_interleave has it
		weights := trilSoftmax(headMatrix(in.Q, head), headMatrix(in.K, shared), keys-queries)
		var want mat.Dense
		want.Mul(weights, headMatrix(in.V, shared))
		require.InDeltaSlice(t, want.RawMatrix().Data, headMatrix(out.O, head).RawMatrix().Data, 1e-6)
	}
}

func TestPortingDeltaFormer(t *testing.T) {
	const tokens, heads = 12, 2
	r := rand.New(rand.NewPCG(1, 1))
	in := deltaformer.Inputs[float32]{
		Q:    random.Fill(r, random.Normal, 1, tokens, heads, 6),
		K:    random.Fill(r, random.Normal, 1, tokens, heads, 6),
		V:    random.Fill(r, random.Normal, 1, tokens, heads, 6),
		Beta: random.Fill(r, random.Uniform(0, 1), 1, tokens, heads),
	}
	out, err := deltaformer.Forward(in, deltaformer.Options{})
	require.NoError(t, err)

	for head := range heads {
		// U solves (I + diag(β)·W)·U = V, where W is the softmax over the earlier tokens.
		q, k := headMatrix(in.Q, head), headMatrix(in.K, head)
		system := trilSoftmax(q, k, -1)
		for i := range tokens {
			floats.Scale(float64(in.Beta.At(0, i, head)), system.RawRowView(i))
			system.Set(i, i, 1)
		}
		var u, want mat.Dense
		require.NoError(t, u.Solve(system, headMatrix(in.V, head)))
		want.Mul(trilSoftmax(q, k, 0), &u)
		require.InDeltaSlice(t, want.RawMatrix().Data, headMatrix(out.O, head).RawMatrix().Data, 1e-6)
	}
}
