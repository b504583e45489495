package train

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/linattn/linattn/internal/test/folder"
)

// The examples of the fixed batch differ in length, so a sum of their means would be far off.
func TestExamplesInTurnHaveTheGradientOfTheBatch(t *testing.T) {
	eachModel(t, func(t *testing.T, dir string) {
		requireGradients(t, expected(t, dir), mustLoad(t, dir, Options{PassTokens: 1}))
	})
}

func TestExamplesInTurnHaveTheRoutersLossOfTheBatch(t *testing.T) {
	results, err := filepath.Glob("testdata/balanced/*.safetensors")
	require.NoError(t, err)
	require.NotEmpty(t, results)
	for _, path := range results {
		name := strings.TrimSuffix(filepath.Base(path), ".safetensors")
		dir := folder.CopyOf(t, served+name).Add(withRouterLoss).Dir
		for _, recompute := range []bool{false, true} {
			requireGradients(t, readFixture(t, path), mustLoad(t, dir, Options{PassTokens: 1, Recompute: recompute}))
		}
	}
}

func TestAPassThatPredictsNothingCountsInTheRoutersLoss(t *testing.T) {
	dir := folder.CopyOf(t, miniMax).Add(withRouterLoss).Dir
	together := mustLoad(t, dir, Options{})
	batch := randomBatch(together, 7, 5, 9)
	batch[0].Prompt = 7
	batch[2].Prompt = 9
	want := mustBackward(t, together, batch)

	for _, recompute := range []bool{false, true} {
		inTurn := mustLoad(t, dir, Options{PassTokens: 1, Recompute: recompute})
		require.InDelta(t, want, mustBackward(t, inTurn, batch), 1e-6)
		for name, got := range gradients(inTurn) {
			requireClose(t, gradients(together)[name], got, 1e-5, name)
		}
	}
}

func TestPassesAreFilledUpToTheirTokens(t *testing.T) {
	m := mustLoad(t, qwen3Next, Options{PassTokens: 10})
	divided, err := m.divide(randomBatch(m, 1, 30, 0, 5, 7, 2, 11))
	require.NoError(t, err)
	var tokens []int
	for _, examples := range divided.passes {
		tokens = append(tokens, len(m.pack(examples).tokens))
	}
	require.Equal(t, []int{29, 10, 1, 10}, tokens)

	_, err = Load(qwen3Next, Options{PassTokens: -1})
	require.ErrorContains(t, err, "PassTokens is -1")
}

// Each marked stretch can also be the end of an example of its own, whose prompt is all that comes before.
func TestOnlyMarkedTokensArePredicted(t *testing.T) {
	marked, apart := mustLoad(t, qwen3Next, Options{}), mustLoad(t, qwen3Next, Options{})
	tokens := randomBatch(marked, 20)[0].Tokens
	example := Example{Tokens: tokens, Prompt: 2, Predicted: make([]bool, len(tokens))}
	for _, i := range []int{0, 1, 5, 6, 7, 14, 15} {
		example.Predicted[i] = true
	}
	require.Equal(t, 5, example.Predictions())

	stretches := []Example{{Tokens: tokens[:8], Prompt: 5}, {Tokens: tokens[:16], Prompt: 14}}
	require.InDelta(t, mustBackward(t, apart, stretches), mustBackward(t, marked, []Example{example}), 1e-6)
	want := gradients(apart)
	for name, got := range gradients(marked) {
		requireClose(t, want[name], got, 1e-5, name)
	}
}
