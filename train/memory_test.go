package train

import (
	"fmt"
	"runtime"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/linattn/linattn/internal/test/testkit"
)

// held returns the bytes that a model keeps for some sequences, beyond what it does for a short one.
// Its buffers only grow, so that is the most that they ever took.
func held(t *testing.T, m *Model, lengths ...int) float64 {
	mustBackward(t, m, randomBatch(m, 2))
	before := testkit.LiveHeap()
	mustBackward(t, m, randomBatch(m, lengths...))
	defer runtime.KeepAlive(m)
	return float64(testkit.LiveHeap() - before)
}

func TestMemory(t *testing.T) {
	if testing.Short() {
		t.Skip("needs long sequences")
	}
	deep := func(layers int, opt Options) *Model {
		return resized(t, fmt.Sprintf(`"layer_types": null, "num_hidden_layers": %d`, layers), opt)
	}

	t.Run("is linear in the tokens", func(t *testing.T) {
		require.Less(t, held(t, deep(4, Options{}), 2000), 10.5*held(t, deep(4, Options{}), 200))
	})
	t.Run("is the same for ten times the examples", func(t *testing.T) {
		few := []int{250, 250}
		many := slices.Repeat(few, 10)
		require.Less(t, held(t, deep(2, Options{}), many...), 1.05*held(t, deep(2, Options{}), few...))
	})
	t.Run("has only the stream for each layer that is recomputed", func(t *testing.T) {
		const tokens, layers = 300, 8
		const streamBytes = 2 * tokens * 64 // A layer has two residuals, and a row takes a cache line.
		recompute := Options{Recompute: true}
		added := held(t, deep(4+layers, recompute), tokens) - held(t, deep(4, recompute), tokens)
		require.Less(t, added, 1.5*layers*streamBytes)
	})
	t.Run("is that of recomputing for an adapter", func(t *testing.T) {
		base := saved(t, deep(8, Options{}))
		heldWith := func(opt Options) float64 { return held(t, trainedAdapter(t, base, AdapterOptions{}, opt), 300) }
		require.Less(t, heldWith(Options{}), heldWith(Options{KeepActivations: true})/2)
	})
	t.Run("has the logits of only some tokens", func(t *testing.T) {
		const tokens, vocabulary = 300, 70001
		m := resized(t, fmt.Sprintf(`"vocab_size": %d`, vocabulary), Options{})
		require.Less(t, held(t, m, tokens), 0.3*4*tokens*vocabulary)
	})
}
