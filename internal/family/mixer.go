package family

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/linattn/linattn/internal/checkpoint"
	"github.com/linattn/linattn/internal/graph"
	"github.com/linattn/linattn/internal/peft"
)

// This file loads the mixer of one layer, for package layer.

// A Mixer is the mixer of one layer, which has been loaded.
type Mixer struct {
	graph.Block
	*graph.Inventory
	Hidden int

	// SafeNorm is a norm of a token up to which nothing can overflow.
	SafeNorm float64

	// Identity is a digest of the weights and the settings, for saved slots.
	Identity string
}

func (f *family) hasMixers() bool { return f.mixers != nil }

// isHarmless reports whether a tensor can be left unread, given its name within a mixer.
func (f *family) isHarmless(name string) bool {
	return f.hasMixers() && slices.Contains(f.mixers.harmless, name)
}

// readMixers reads the config of a family whose mixers can be loaded alone, and checks their keys.
func readMixers(source *checkpoint.Source) (*Config, error) {
	c, err := readConfig(source, (*family).hasMixers)
	if err != nil {
		return nil, err
	}
	c.family.mixers.read(c, 0)
	return c, c.Err()
}

// MixerIndices returns the layers that have linear attention.
func MixerIndices(source *checkpoint.Source) (indices []int, err error) {
	c, err := readMixers(source)
	if err != nil {
		return nil, err
	}
	for index, layerType := range c.layerTypes {
		if layerType == linear {
			indices = append(indices, index)
		}
	}
	return indices, nil
}

// LoadMixer reads the mixer of one layer, with its share of any adapter beside the weights, and no other tensor.
func LoadMixer(source *checkpoint.Source, index int, opt graph.Options) (*Mixer, error) {
	c, err := readMixers(source)
	if err != nil {
		return nil, err
	}
	if err := c.checkMixerIndex(index); err != nil {
		return nil, fmt.Errorf("%s: %w", source.Path(), err)
	}
	tensors, err := source.Tensors()
	if err != nil {
		return nil, err
	}
	mixers := c.family.mixers
	mixerName := fmt.Sprintf("layers.%d.%s", index, mixers.name)
	prefix, err := tensors.FindPrefix(mixerName, mixerName+mixers.marker)
	if err != nil {
		return nil, err
	}

	adapter, err := peft.Open(source, c.family.modules.naming(prefix))
	if err != nil {
		return nil, err
	}
	if adapter != nil {
		opt.Adapter = adapter
	}

	weights, settings := tensors.Weights(prefix), mixers.read(c, index)
	l := graph.NewLoader(weights, opt).Under(mixerName)
	m := &Mixer{Block: settings.Load(l), Hidden: c.hidden}
	m.Inventory = l.Inventory()
	m.SafeNorm = l.TakeSummary().SafeNorm()
	m.Identity = weights.Identity(settings.Recurrence())
	isHarmless := func(name string) bool {
		name, inMixer := strings.CutPrefix(name, mixerName)
		return !inMixer || c.family.isHarmless(name)
	}
	if adapter != nil {
		m.Identity = adapter.Identity(m.Identity)
		err = adapter.CheckUsed(func(name string) bool { return isSkippedPart(name) || !strings.Contains(name, mixerName) })
	}
	return m, cmp.Or(c.Err(), l.Err(), weights.CheckUsed(isHarmless), err)
}

func (c *Config) checkMixerIndex(index int) error {
	const seeIndices = "Indices lists those that can be loaded"
	if index < 0 || index >= len(c.layerTypes) {
		return fmt.Errorf("layer %d is out of range, want 0 to %d", index, len(c.layerTypes)-1)
	}
	switch layerType := c.layerTypes[index]; {
	case layerType == linear:
		return nil
	case layerType == softmax:
		return fmt.Errorf("layer %d has full softmax attention, not linear attention; %s", index, seeIndices)
	case slices.Contains(c.family.layerTypes, layerType):
		return fmt.Errorf("layer %d has only a feed-forward block; %s", index, seeIndices)
	default:
		return fmt.Errorf("layer %d has the unknown type %q in layer_types; %s", index, layerType, seeIndices)
	}
}
