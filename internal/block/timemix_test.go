package block_test

import (
	"testing"

	"github.com/linattn/linattn/internal/block"
	"github.com/linattn/linattn/internal/graph"
	"github.com/linattn/linattn/internal/neural"
	"github.com/linattn/linattn/internal/test/blockcheck"
)

func TestRWKV7(t *testing.T) {
	timeMix := func(prefix string, values block.ValueResidual) blockcheck.Load {
		s := block.TimeMix{
			Hidden: hidden, Heads: 2, ValueWidth: 4,
			Ranks:       block.TimeMixRanks{Decay: 2, Rate: 1, Value: 2, Gate: 3},
			NormEpsilon: 1, KeyEpsilon: epsilon, Values: values,
		}
		return func(l graph.Loader) graph.Block {
			// No residual is needed, but without a norm the second mixer would get very large tokens.
			l = l.Under(prefix)
			return block.Chain(s.Load(l), block.LayerNorms{Epsilon: 1}.Load(l, "norm", 1, hidden))
		}
	}
	t.Run("two mixers", func(t *testing.T) {
		first, second := timeMix("0.", block.FirstValues), timeMix("1.", block.TowardFirstValues)
		blockcheck.Run(t, blockcheck.Source{"1.x_x"}, first, second)
	})
	runAll(t, map[string]blockcheck.Load{
		"after attention": timeMix("", block.TowardZeros),
		"channel mix":     block.ChannelMix{Hidden: hidden, Inner: 3, Activation: neural.ReLUSquared}.Load,
	})
}
