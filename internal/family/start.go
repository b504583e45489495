package family

import (
	"fmt"
	"hash/fnv"
	"math"
	"math/rand/v2"
	"strings"

	"github.com/linattn/linattn/internal/checkpoint"
	"github.com/linattn/linattn/internal/graph"
	"github.com/linattn/linattn/internal/simd"
)

// New returns an untrained model for a folder's config. Its weights are the same for the same seed.
func New(source *checkpoint.Source, seed uint64, opt graph.Options) (*Model, error) {
	whole, err := readWhole(source)
	if err != nil {
		return nil, err
	}
	c := whole.config
	if c.Config != c.outer {
		return nil, fmt.Errorf("%s has a text_config, and a new model would lack the other parts; "+
			"make that object the whole config", c.Path())
	}
	deviation := readPositive(c.Config, "initializer_range", c.family.defaults.deviation)
	return whole.load(&untrained{Checkpoint: whole, seed: seed, deviation: deviation}, opt)
}

// untrained is the [graph.Source] of a new model, which draws any tensor that it is asked for.
type untrained struct {
	*Checkpoint
	seed      uint64
	deviation float64
}

// Has is false, so that every block asks for its usual names.
func (*untrained) Has(string) bool { return false }

func (*untrained) Format(name string, shape []int) (simd.Format, error) {
	const mostElements = min(1<<32, math.MaxInt/4)
	if elementsOf(shape) > mostElements {
		return 0, fmt.Errorf("the config gives %s the shape %v, which is too large", name, shape)
	}
	return simd.Float32, nil
}

func elementsOf(shape []int) float64 {
	elements := 1.0
	for _, length := range shape {
		elements *= float64(length)
	}
	return elements
}

func (u *untrained) Read(name string, shape []int, use func(first int, band simd.View) error) error {
	// Each name has a stream of its own, so that a tensor does not depend on which others the model has.
	stream := fnv.New64a()
	stream.Write([]byte(name))
	values := make([]float32, int(elementsOf(shape)))
	u.distributionOf(name, shape)(rand.New(rand.NewPCG(u.seed, stream.Sum64())), values, shape)

	cols := 1
	if len(shape) > 1 {
		cols = shape[len(shape)-1]
	}
	matrix := simd.MatOf(values, len(values)/cols, cols, cols)
	clearsPadding := u.Settings.Padding != graph.NoPadding && !u.config.family.drawsPadding
	if clearsPadding && name == u.Settings.Embedding+".weight" {
		clear(matrix.Row(u.Settings.Padding))
	}
	if err := use(0, simd.AsView(matrix)); err != nil {
		return fmt.Errorf("%s %w", name, err)
	}
	return nil
}

func (u *untrained) distributionOf(name string, shape []int) distribution {
	d := normal(u.deviation)
	switch {
	case strings.HasSuffix(name, "bias"):
		d = constant(0)
	case strings.HasSuffix(name, ".weight") && len(shape) == 1:
		d = constant(1)
	}
	if u.config.family.start == nil {
		return d
	}

	layer := -1
	fmt.Sscanf(name, u.Settings.Prefix+"layers.%d.", &layer) // Any other name leaves it as it is.
	var longest int
	for suffix, special := range u.config.family.start(u.config, layer) {
		if strings.HasSuffix(name, suffix) && len(suffix) > longest {
			d, longest = special, len(suffix)
		}
	}
	return d
}

// A distribution draws the first values of a tensor of some shape.
type distribution func(r *rand.Rand, values []float32, shape []int)

// independent returns the distribution that draws each element by itself, given its index.
func independent(draw func(r *rand.Rand, index int) float64) distribution {
	return func(r *rand.Rand, values []float32, _ []int) {
		for i := range values {
			values[i] = float32(draw(r, i))
		}
	}
}

func constant(value float64) distribution {
	return independent(func(*rand.Rand, int) float64 { return value })
}

func normal(deviation float64) distribution {
	return independent(func(r *rand.Rand, _ int) float64 { return deviation * r.NormFloat64() })
}

func uniform(r *rand.Rand, low, high float64) float64 { return low + (high-low)*r.Float64() }

// kaiming is PyTorch's default for a matrix, with its variance shared out among so many layers.
func kaiming(layers int) distribution {
	return func(r *rand.Rand, values []float32, shape []int) {
		inputs := float64(shape[len(shape)-1])
		for i := range values {
			values[i] = float32(uniform(r, -1, 1) / math.Sqrt(inputs*float64(layers)))
		}
	}
}

// logOfUniform is the distribution of an A_log whose rates are uniform in a range.
func logOfUniform(low, high float64) distribution {
	return independent(func(r *rand.Rand, _ int) float64 { return math.Log(uniform(r, low, high)) })
}

// deltaBias is the distribution of a dt_bias whose softplus, Δ, has a logarithm that is uniform in a range.
func deltaBias(least, greatest, floor float64) distribution {
	return independent(func(r *rand.Rand, _ int) float64 {
		delta := max(math.Exp(uniform(r, math.Log(least), math.Log(greatest))), floor)
		return delta + math.Log(-math.Expm1(-delta))
	})
}
