package layer

import (
	"github.com/linattn/linattn/internal/checkpoint"
	"github.com/linattn/linattn/internal/family"
	"github.com/linattn/linattn/internal/graph"
	"github.com/linattn/linattn/internal/simd"
	"github.com/linattn/linattn/nn"
)

// Indices returns the layers of a checkpoint that [Load] can read, counted from 0: those
// with linear attention. It reads only the config.
func Indices(dir string) ([]int, error) {
	indices, err := checkpoint.Load(dir, family.MixerIndices)
	return indices, named(err)
}

// Load reads the token mixer of one layer from a folder that transformers saved: config.json,
// and one safetensors file or shards, in bfloat16, float16 or float32. It reads only that
// layer's tensors.
//
// A setting that is not supported is an error, and so is a tensor of the mixer that goes
// unused or is not finite.
func Load(dir string, index int) (*Layer, error) { return LoadAs(nn.Float32, dir, index) }

// LoadAs is [Load] with a choice of how the projections multiply. The few rows that make gates, β
// and Δ are always multiplied in float32.
func LoadAs(p nn.Precision, dir string, index int) (*Layer, error) {
	l, err := load(p, dir, index, simd.Fastest())
	return l, named(err)
}

func load(p nn.Precision, dir string, index int, kernels simd.Set) (*Layer, error) {
	mixer, err := checkpoint.Load(dir, func(source *checkpoint.Source) (*family.Mixer, error) {
		return family.LoadMixer(source, index, graph.Options{Kernels: kernels, Precision: p})
	})
	if err != nil {
		return nil, err
	}
	return &Layer{mixer: mixer, kernels: kernels, batchTokens: batchTokens}, nil
}
