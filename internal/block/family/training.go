package family

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strings"

	"github.com/linattn/linattn/internal/block"
	"github.com/linattn/linattn/internal/checkpoint"
)

// A training is what transformers does with a family's config when it trains a model.
type training struct {
	prefix string // of the tensors that it saves

	// padding returns the token whose lookup gets no gradient, or block.NoPadding.
	padding func(c *checkpoint.Config, vocabulary int) int

	deviation float64 // the default of initializer_range

	// special returns the tensors of a mixer that start otherwise than in most families.
	special func(m *Model) map[string]Distribution
}

var (
	qwenTraining     = training{prefix: "model.", padding: optionalPadding, deviation: 0.02, special: qwenStart}
	graniteTraining  = training{prefix: "model.", padding: optionalPadding, deviation: 0.02, special: hybridStart}
	falconTraining   = training{prefix: "model.", padding: paddingByDefault, deviation: 0.02, special: hybridStart}
	mamba2Training   = training{prefix: "backbone.", padding: noPadding, deviation: 0.1, special: mamba2Start}
	nemotronTraining = training{prefix: "backbone.", padding: noPadding, deviation: 0.02, special: nemotronStart}
)

const paddingKey = "pad_token_id"

func noPadding(*checkpoint.Config, int) int { return block.NoPadding }

// optionalPadding counts a negative token from the end of the vocabulary, as PyTorch does.
func optionalPadding(c *checkpoint.Config, vocabulary int) int {
	if !c.Has(paddingKey) {
		return block.NoPadding
	}
	return (c.Int(paddingKey, 0, -vocabulary, vocabulary-1) + vocabulary) % vocabulary
}

// paddingByDefault is for a family whose padding token is 0 if the key is missing.
func paddingByDefault(c *checkpoint.Config, vocabulary int) int {
	if !c.Has(paddingKey) && !c.IsNull(paddingKey) {
		return 0
	}
	return optionalPadding(c, vocabulary)
}

// ReadTraining reads the keys that matter only in training. It returns the token whose lookup
// gets no gradient, or block.NoPadding.
func (m *Model) ReadTraining(s *block.ModelSettings) (padding int, err error) {
	if m.Config.Float("attention_dropout", 0) != 0 {
		m.Config.Refuse("attention_dropout", "want 0: training has no dropout")
	}
	return m.family.training.padding(m.Config, s.Vocabulary), m.Config.Err()
}

// Untrained returns the settings of a whole model that has no checkpoint yet.
func (m *Model) Untrained() (*block.ModelSettings, error) {
	if m.Config != m.outer {
		return nil, fmt.Errorf("%s has a text_config, and a new model would lack the other parts; "+
			"make that object the whole config", m.Config.Path())
	}
	return m.Whole(noTensors{}, m.family.training.prefix)
}

type noTensors struct{}

func (noTensors) Has(string) bool        { return false }
func (noTensors) Equal(_, _ string) bool { return false }

// A Distribution draws the first value of a tensor's element, given its index and the tensor's shape.
type Distribution func(r *rand.Rand, index int, shape []int) float64

// ReadStart returns the distribution that transformers starts each tensor from, given its name.
func (m *Model) ReadStart(s *block.ModelSettings) (func(name string) Distribution, error) {
	const deviationKey = "initializer_range"
	deviation := m.Config.Float(deviationKey, m.family.training.deviation)
	if deviation <= 0 {
		m.Config.Refuse(deviationKey, "want a positive number")
	}
	special := m.family.training.special(m)

	return func(name string) Distribution {
		_, inMixer, _ := strings.Cut(name, "."+m.family.block+".")
		switch {
		case special[inMixer] != nil:
			return special[inMixer]
		case strings.HasSuffix(name, ".bias"):
			return constant(0)
		case strings.HasSuffix(name, "norm.weight") || name == s.FinalNorm+".weight":
			return constant(1 - float64(s.Norms.Offset))
		}
		return func(r *rand.Rand, _ int, _ []int) float64 { return deviation * r.NormFloat64() }
	}, m.Config.Err()
}

func qwenStart(*Model) map[string]Distribution {
	logRate := func(r *rand.Rand, _ int, _ []int) float64 { return math.Log(uniform(r, 0.01, 16)) }
	return map[string]Distribution{"A_log": logRate, "dt_bias": constant(1), "norm.weight": constant(1)}
}

// hybridStart is for the mixers of Granite and Falcon-H1.
func hybridStart(*Model) map[string]Distribution {
	logRate := func(_ *rand.Rand, head int, _ []int) float64 { return math.Log(float64(head + 1)) }
	return map[string]Distribution{"A_log": logRate, "dt_bias": constant(1), "D": constant(1)}
}

func mamba2Start(m *Model) map[string]Distribution {
	start := hybridStart(m)
	start["dt_bias"] = readStepBias(m.Config)
	start["conv1d.weight"] = kaiming(1)
	start["out_proj.weight"] = kaiming(1)
	if m.Config.Bool("rescale_prenorm_residual", false) {
		start["out_proj.weight"] = kaiming(len(m.LayerTypes))
	}
	return start
}

func nemotronStart(m *Model) map[string]Distribution {
	start := hybridStart(m)
	start["dt_bias"] = readStepBias(m.Config)
	if m.Config.Bool("rescale_prenorm_residual", true) {
		start["out_proj.weight"] = kaiming(len(m.LayerTypes))
	}
	return start
}

// readStepBias returns the biases whose softplus, Δ, has a logarithm that is uniform in a range.
func readStepBias(c *checkpoint.Config) Distribution {
	read := func(key, olderKey string, fallback float64) float64 {
		if c.Has(olderKey) {
			key = olderKey
		}
		step := c.Float(key, fallback)
		if step <= 0 {
			c.Refuse(key, "want a positive number")
		}
		return step
	}
	least := read("time_step_min", "mamba_dt_min", 0.001)
	greatest := read("time_step_max", "mamba_dt_max", 0.1)
	floor := c.Float("mamba_dt_init_floor", c.Float("time_step_floor", 1e-4))
	return func(r *rand.Rand, _ int, _ []int) float64 {
		step := max(math.Exp(uniform(r, math.Log(least), math.Log(greatest))), floor)
		return step + math.Log(-math.Expm1(-step))
	}
}

// kaiming is PyTorch's default for a matrix, with its variance shared out among so many layers.
func kaiming(layers int) Distribution {
	return func(r *rand.Rand, _ int, shape []int) float64 {
		inputs := shape[len(shape)-1]
		return uniform(r, -1, 1) / math.Sqrt(float64(inputs)*float64(layers))
	}
}

func constant(value float64) Distribution {
	return func(*rand.Rand, int, []int) float64 { return value }
}

func uniform(r *rand.Rand, low, high float64) float64 { return low + (high-low)*r.Float64() }
