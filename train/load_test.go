package train

import (
	"context"
	"io"
	"math"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/stat"

	"github.com/linattn/linattn/internal/test/folder"
)

func TestLoadRefuses(t *testing.T) {
	const matrix = "model.layers.0.mlp.up_proj.weight"
	edited := func() folder.Copy { return folder.CopyOf(t, qwen3Next) }
	for message, dir := range map[string]string{
		"attention_dropout is 0.1":      edited().Add(`"attention_dropout": 0.1`).Dir,
		"pad_token_id is 19":            edited().Add(`"pad_token_id": 19`).Dir,
		"has the tensor model.extra":    edited().Set("model.extra", folder.Vector(1)).Dir,
		"has no tensor " + matrix:       edited().Remove(matrix).Dir,
		matrix + " has +Inf in row 4":   edited().SetLast(matrix, math.Inf(1)).Dir,
		"the config makes it [65536 8]": edited().Add(`"intermediate_size": 65536`).Dir,
	} {
		m, err := Load(dir, Options{})
		require.ErrorContains(t, err, message)
		require.Nil(t, m)
	}
}

func TestNewRefuses(t *testing.T) {
	edited := func(keys string) string { return folder.CopyOf(t, qwen3Next).Add(keys).Dir }
	for message, dir := range map[string]string{
		"has a text_config":       qwen35,
		"initializer_range is -1": edited(`"initializer_range": -1`),
		"which is too large":      edited(`"hidden_size": 65536, "linear_key_head_dim": 65536`),
	} {
		_, err := New(dir, 0, Options{})
		require.ErrorContains(t, err, message)
	}
}

// The bounds are five standard errors, or close to it, for the elements that all the seeds have together.
func TestNewStartsAsTransformersDoes(t *testing.T) {
	const seeds = 20
	eachModel(t, func(t *testing.T, dir string) {
		if dir == qwen35 {
			t.Skip("has a vision tower")
		}
		pooled := map[string][]float64{}
		for seed := range uint64(seeds) {
			m, err := New(dir, seed, Options{})
			require.NoError(t, err)
			for name, value := range values(m) {
				for _, x := range value {
					pooled[name] = append(pooled[name], float64(x))
				}
			}
		}

		want := expected(t, dir)
		for name := range want {
			if parameter, isStart := strings.CutPrefix(name, "start/"); isStart {
				require.NotEmpty(t, pooled[parameter], "the model lacks %s", parameter)
			}
		}
		for name, elements := range pooled {
			moments := want.floats(t, "start/"+name)
			mean, deviation := stat.MeanStdDev(elements, nil)
			bound := 5*float64(moments[1])/math.Sqrt(float64(len(elements))) + 1e-6
			require.InDelta(t, moments[0], mean, bound, name)
			require.InDelta(t, moments[1], deviation, bound, name)
		}
	})
}

func TestNewDependsOnTheSeedAlone(t *testing.T) {
	start := func(seed uint64) snapshot {
		m, err := New(qwen3Next, seed, Options{})
		require.NoError(t, err)
		return values(m)
	}
	require.Equal(t, start(1), start(1))
	require.NotEqual(t, start(1), start(2))

	const padding, hidden = 3, 8
	require.Equal(t, make([]float32, hidden), start(1)["model.embed_tokens.weight"][padding*hidden:][:hidden])
}

func TestZeroValuesGiveErrors(t *testing.T) {
	for _, m := range []*Model{nil, {}} {
		m.Freeze(nil)
		m.ZeroGradients()
		require.Empty(t, m.Parameters())
		require.Zero(t, m.Vocabulary())
		_, err := m.Backward(t.Context(), fixedBatch(t))
		require.ErrorIs(t, err, errNotLoaded)
		_, err = NewAdamW(m, AdamWOptions{})
		require.ErrorIs(t, err, errNotLoaded)
		require.ErrorIs(t, m.Save(t.TempDir()), errNotLoaded)
	}
	for _, o := range []*AdamW{nil, {}} {
		require.Zero(t, o.Steps())
		_, err := o.Step(1)
		require.ErrorIs(t, err, errNoOptimiser)
		require.ErrorIs(t, o.Save(io.Discard), errNoOptimiser)
		require.ErrorIs(t, o.Restore(nil), errNoOptimiser)
	}
}

func TestAnExampleMustFitThePositions(t *testing.T) {
	m := resized(t, `"max_position_embeddings": 12`, Options{})
	mustBackward(t, m, randomBatch(m, 13)) // whose last token is only predicted
	_, err := m.Backward(t.Context(), randomBatch(m, 2, 14))
	require.ErrorContains(t, err, "example 1 has 14 tokens, want no more than the model's 12 positions")

	var noContext context.Context
	_, err = m.Loss(noContext, randomBatch(m, 2))
	require.ErrorContains(t, err, "the context is nil")
}
