package layer

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/linattn/linattn/internal/block"
	"github.com/linattn/linattn/internal/block/family"
	"github.com/linattn/linattn/internal/checkpoint"
	"github.com/linattn/linattn/internal/neural"
	"github.com/linattn/linattn/internal/simd"
	"github.com/linattn/linattn/nn"
)

// Indices returns the layers of a checkpoint that [Load] can read, counted from 0: those
// with linear attention. It reads only the config.
func Indices(dir string) ([]int, error) {
	model, err := checkpoint.Load(dir, family.ReadFolder)
	if err != nil {
		return nil, named(err)
	}
	var indices []int
	for index, layerType := range model.LayerTypes {
		if layerType == family.Linear {
			indices = append(indices, index)
		}
	}
	return indices, nil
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
	return checkpoint.Load(dir, func(source *checkpoint.Source) (*Layer, error) {
		return loadFrom(source, p, index, kernels)
	})
}

func loadFrom(source *checkpoint.Source, p nn.Precision, index int, kernels simd.Set) (*Layer, error) {
	model, err := family.ReadFolder(source)
	if err != nil {
		return nil, err
	}
	if err := checkIndex(model, index); err != nil {
		return nil, fmt.Errorf("%s: %w", source.Path(), err)
	}
	files, err := source.Tensors()
	if err != nil {
		return nil, err
	}
	prefix, err := model.FindPrefix(files, index)
	if err != nil {
		return nil, err
	}

	weights := files.Weights(prefix)
	loader := block.NewLoader(weights, kernels).Under(model.MixerName(index))
	loader.SetPrecision(neural.Precision(p))
	settings := model.Mixer(index)
	mixer := settings.Load(loader)
	harmless := func(name string) bool {
		name, inMixer := strings.CutPrefix(name, model.MixerName(index))
		return !inMixer || model.IsHarmless(name)
	}
	if err := cmp.Or(loader.Err(), weights.CheckUsed(harmless)); err != nil {
		return nil, err
	}
	return &Layer{
		mixer:       mixer,
		shape:       settings.Shape(),
		identity:    weights.Identity(settings.Recurrence()),
		safeNorm:    loader.SafeNorm(),
		kernels:     kernels,
		batchTokens: batchTokens,
	}, nil
}

func checkIndex(model *family.Model, index int) error {
	const seeIndices = "Indices lists those that can be loaded"
	if index < 0 || index >= len(model.LayerTypes) {
		return fmt.Errorf("layer %d is out of range, want 0 to %d", index, len(model.LayerTypes)-1)
	}
	switch layerType := model.LayerTypes[index]; layerType {
	case family.Linear:
		return nil
	case family.Softmax:
		return fmt.Errorf("layer %d has full softmax attention, not linear attention; %s", index, seeIndices)
	case family.FeedForward:
		return fmt.Errorf("layer %d has only a feed-forward block; %s", index, seeIndices)
	default:
		return fmt.Errorf("layer %d has the unknown type %q in layer_types; %s", index, layerType, seeIndices)
	}
}
