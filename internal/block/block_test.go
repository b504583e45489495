package block_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/linattn/linattn/decay"
	"github.com/linattn/linattn/internal/block"
	"github.com/linattn/linattn/internal/graph"
	"github.com/linattn/linattn/internal/neural"
	"github.com/linattn/linattn/internal/simd"
	"github.com/linattn/linattn/internal/test/blockcheck"
)

const hidden = blockcheck.Width

// A large ε keeps the norms smooth enough for finite differences.
const epsilon = 0.1

var norms = block.RMSNorms{Epsilon: epsilon, Offset: 1}

func runAll(t *testing.T, cases map[string]blockcheck.Load) {
	for name, load := range cases {
		t.Run(name, func(t *testing.T) { blockcheck.Run(t, nil, load) })
	}
}

func TestMixers(t *testing.T) {
	deltaNet := block.GatedDeltaNet{
		Hidden: hidden, KeyHeads: 1, ValueHeads: 2, KeyWidth: 4, ValueWidth: 2, ConvTaps: 3,
		NormEpsilon: epsilon, OutputGate: neural.SiLUAfter, BetaMultiplier: 2,
	}
	deltaNet.Tensors = deltaNet.SeparateTensors()
	tiled := deltaNet
	tiled.KeyHeads, tiled.ValueHeads, tiled.TiledOutput = 2, 6, true
	tiled.Tensors = tiled.SeparateTensors()
	kda := block.KDA{Hidden: hidden, Heads: 2, Width: 4, ConvTaps: 3, NormEpsilon: epsilon}
	bounded := kda
	bounded.Bounded, bounded.LowerBound = true, -2
	mamba := block.Mamba2{
		Hidden: hidden, Heads: 2, Width: 2, StateSize: 3, Groups: 1, ConvTaps: 3,
		InBias: true, ConvBias: true, OutBias: true, MaxDelta: 1.5,
		Multipliers: block.Mamba2Multipliers{Input: 0.9, X: 1.2},
	}
	normed := mamba
	normed.NormGroups, normed.NormEpsilon, normed.NormGate = 2, epsilon, neural.SiLUBefore

	runAll(t, map[string]blockcheck.Load{
		"Gated DeltaNet":      deltaNet.Load,
		"tiled output":        tiled.Load,
		"KDA":                 kda.Load,
		"bounded KDA":         bounded.Load,
		"Mamba-2":             mamba.Load,
		"Mamba-2 with a norm": normed.Load,
		"Lightning":           block.Lightning{Hidden: hidden, Heads: 2, Width: 3, Gamma: decay.Lightning(2, 0, 2)}.Load,
	})
}

func TestAttention(t *testing.T) {
	plain := block.Attention{Hidden: hidden, Heads: 4, KeyHeads: 2, Width: 2, Scale: 0.6, Rotary: neural.PlainRotary(2, 9)}
	gated := plain
	gated.Gated, gated.InBias, gated.OutBias = true, true, true
	gated.QueryKeyNorms = norms
	spanning := plain
	spanning.QueryKeyNorms, spanning.NormsSpanHeads = norms, true
	runAll(t, map[string]blockcheck.Load{"plain": plain.Load, "gated": gated.Load, "spanning norms": spanning.Load})
}

func squaredReLU(inner int) block.FeedForward {
	tensors := block.FeedForwardTensors{Up: "up", Down: "down"}
	return block.FeedForward{Hidden: hidden, Inner: inner, Activation: neural.ReLUSquared, Tensors: tensors}
}

func TestFeedForward(t *testing.T) {
	fused := block.SwiGLU(hidden, 3)
	fused.Tensors.Gate = fused.Tensors.Up
	fused.Bias, fused.GateMultiplier = true, 1.3
	runAll(t, map[string]blockcheck.Load{
		"SwiGLU":        block.SwiGLU(hidden, 3).Load,
		"fused":         fused.Load,
		"no gate":       squaredReLU(3).Load,
		"shared expert": block.SharedExpert{Expert: block.SwiGLU(hidden, 3)}.Load,
	})
}

func TestExperts(t *testing.T) {
	experts := func(routing graph.Routing) block.Experts {
		return block.Experts{Count: 4, Expert: block.SwiGLU(hidden, 2), Router: []string{"gate"}, Routing: routing}
	}
	sigmoid := experts(graph.Routing{Active: 2, Groups: 2, ActiveGroups: 1, Normalise: true, Scale: 2.5})
	sigmoid.Sigmoid = true
	sigmoid.Router = []string{"router"}
	sigmoid.Expert = squaredReLU(4)
	fused := experts(graph.Routing{Active: 3})
	fused.Fused = block.FeedForwardTensors{Up: "in", Down: "out"}
	runAll(t, map[string]blockcheck.Load{
		"normalised":    experts(graph.Routing{Active: 3, Normalise: true}).Load,
		"router's loss": experts(graph.Routing{Active: 3, BalanceLoss: 0.5}).Load,
		"sigmoid":       sigmoid.Load,
		"fused":         fused.Load,
	})
}

func TestATiedEmbeddingIsLoadedOnce(t *testing.T) {
	s := block.ModelSettings{Vocabulary: 7, Hidden: hidden, Embedding: "table", Head: "table", FinalNorm: "norm"}
	s.Norms = norms
	m, err := s.Load(graph.NewLoader(blockcheck.Source{}, graph.Options{Kernels: simd.Fastest(), Trainable: true}))
	require.NoError(t, err)
	require.Len(t, m.Params, 2)
}
