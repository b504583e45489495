package family

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/linattn/linattn/internal/block"
	"github.com/linattn/linattn/internal/checkpoint"
)

// A whole is what a family says about a language model, beyond its mixers.
type whole struct {
	// These are transformers' defaults for vocab_size and max_position_embeddings. A family with
	// no softmax attention has no positions.
	vocabulary, positions int

	embeddings []string // the names that the embedding may have; the first is the usual one
	finalNorm  string
	norms      block.NormStyle

	embeddingMultiplier, logitMultiplier float64 // or 0 for none

	// layer returns the residuals of a layer, with names that lack the layer's prefix.
	layer func(index int) []block.ResidualSettings
}

// These limits are far above those of any published model, and keep every size within an int.
const (
	mostTokens    = 1 << 24
	mostPositions = 1 << 30
	mostExperts   = 1 << 16
	mostInner     = 1 << 20
)

// Tensors says which tensors a checkpoint has. checkpoint.Tensors is one.
type Tensors interface {
	Has(name string) bool

	// Equal reports whether two tensors have the same shape and elements.
	Equal(a, b string) bool
}

// CheckWhole returns an error unless the family's whole models are supported.
func (m *Model) CheckWhole() error {
	if m.family.whole != nil {
		return nil
	}
	lacksWhole := func(name string) bool { return families[name].whole == nil }
	supported := slices.DeleteFunc(slices.Sorted(maps.Keys(families)), lacksWhole)
	return fmt.Errorf("%s: model_type %q is supported only one layer at a time, by package layer; want one of %v",
		m.Config.Path(), m.Type, supported)
}

// Whole returns the settings of the whole model, whose tensors lie under a prefix.
func (m *Model) Whole(tensors Tensors, prefix string) (*block.ModelSettings, error) {
	if err := m.CheckWhole(); err != nil {
		return nil, err
	}
	m.Positions = m.Config.Int("max_position_embeddings", 1, 1, mostPositions)
	c, w := m.Config, m.family.whole(m)
	s := &block.ModelSettings{
		Vocabulary:          c.Int("vocab_size", w.vocabulary, 1, mostTokens),
		Hidden:              m.Hidden,
		Positions:           mostPositions,
		Norms:               w.norms,
		FinalNorm:           prefix + w.finalNorm,
		EmbeddingMultiplier: w.embeddingMultiplier,
		LogitMultiplier:     w.logitMultiplier,
	}
	if w.positions > 0 {
		s.Positions = max(m.Positions, c.Int("max_position_embeddings", w.positions, 1, mostPositions))
	}
	s.Embedding, s.Head = m.findEnds(tensors, prefix, w.embeddings)
	for index := range m.LayerTypes {
		for _, residual := range w.layer(index) {
			residual.Prefix = fmt.Sprintf("%slayers.%d.", prefix, index)
			s.Residuals = append(s.Residuals, residual)
		}
	}
	return s, c.Err()
}

// findEnds returns the names of the embedding and the head, which are the same if they are tied.
// As in transformers, a stored head that differs from the embedding wins over the config.
func (m *Model) findEnds(tensors Tensors, prefix string, embeddings []string) (embedding, head string) {
	has := func(name string) bool { return tensors.Has(name + ".weight") }
	embedding = prefix + embeddings[0]
	for _, name := range embeddings {
		if has(prefix + name) {
			embedding = prefix + name
		}
	}
	head = "lm_head"
	if nested := strings.TrimSuffix(prefix, "model.") + head; has(nested) {
		head = nested
	}

	const tieKey = "tie_word_embeddings"
	tied := m.outer.Bool(tieKey, false) || m.Config.Bool(tieKey, false)
	switch {
	case tied && has(head) && !has(embedding):
		return head, head
	case tied && (!has(head) || tensors.Equal(head+".weight", embedding+".weight")):
		return embedding, embedding
	}
	return embedding, head
}

// residual returns the settings of a residual, short of its prefix.
func residual(norm string, branches ...block.Branch) block.ResidualSettings {
	return block.ResidualSettings{Norm: norm, Branches: branches}
}

// mixerBranch returns the mixer of a layer, and refuses a layer that has none.
func (m *Model) mixerBranch(index int) block.Branch {
	if layerType := m.LayerTypes[index]; layerType != Linear {
		key := layerTypesKey(m.Config)
		if !m.Config.Has(key) {
			key = "hybrid_override_pattern"
		}
		m.Config.Refuse(key, "but layer %d has the type %q, which is not supported in this family", index, layerType)
	}
	return block.Branch{Prefix: m.family.block + ".", Block: m.Mixer(index)}
}

// mixerOrAttention returns the first half of a layer that has either.
func (m *Model) mixerOrAttention(index int, attention block.SoftmaxAttention) block.Branch {
	if m.LayerTypes[index] == Softmax {
		return block.Branch{Prefix: "self_attn.", Block: attention}
	}
	return m.mixerBranch(index)
}

// readInner returns the width inside a feed-forward block.
func readInner(c *checkpoint.Config, key string, fallback int) int {
	return c.Int(key, fallback, 1, mostInner)
}

// readMultiplier returns a factor whose default is 1.
func readMultiplier(c *checkpoint.Config, key string) float64 {
	factor := c.Float(key, 1)
	checkMultiplier(c, key, factor)
	return factor
}

// readMultipliers returns a list of so many factors, whose defaults are 1.
func readMultipliers(c *checkpoint.Config, key string, count int) []float64 {
	factors := slices.Repeat([]float64{1}, count)
	listed := c.Numbers(key)
	if c.Has(key) && len(listed) != count {
		c.Refuse(key, "want %d numbers", count)
		return factors
	}
	for i, factor := range listed {
		factors[i] = float64(factor)
		checkMultiplier(c, key, factors[i])
	}
	return factors
}

func checkMultiplier(c *checkpoint.Config, key string, factor float64) {
	usable := 1e-30 <= math.Abs(factor) && math.Abs(factor) <= 1e30
	if !usable {
		c.Refuse(key, "want a magnitude from 1e-30 to 1e30")
	}
}
