package train

import (
	"cmp"
	"errors"
	"fmt"
	"math"

	"github.com/linattn/linattn/internal/graph"
	"github.com/linattn/linattn/internal/operand"
	"github.com/linattn/linattn/internal/simd"
	"github.com/linattn/linattn/tensor"
)

// AdamWOptions are the settings of [NewAdamW]. The zero value is plain Adam, with PyTorch's defaults.
type AdamWOptions struct {
	_ struct{}

	// Beta1 and Beta2 are the shares of the old means of the gradient and of its square that a
	// step keeps. Each is below 1, and 0 means 0.9 or 0.999.
	Beta1, Beta2 float64

	// Epsilon is added to the root of the mean square. 0 means 1e-8.
	Epsilon float64

	// WeightDecay times the learning rate is the share of a weight that a step takes away, and must
	// be at most 1. It spares the vectors: norms, biases, and the A_log, dt_bias and D of a mixer's gates.
	WeightDecay float64

	// MaxNorm, unless it is 0, scales the gradients down so that all together have at most this norm.
	MaxNorm float64
}

// AdamW is the optimiser of one model, and computes what PyTorch's does.
type AdamW struct {
	model   *Model
	options AdamWOptions
	moments map[*parameter]*moments // of those that have had a step
}

// moments is what the optimiser knows of one parameter.
type moments struct {
	steps        int
	mean, square *tensor.Tensor[float32] // the running means of the gradient, and of its square
}

// NewAdamW returns an optimiser that has taken no step.
func NewAdamW(m *Model, opt AdamWOptions) (*AdamW, error) {
	if !m.isLoaded() {
		return nil, named(errNotLoaded)
	}
	opt.Beta1 = cmp.Or(opt.Beta1, 0.9)
	opt.Beta2 = cmp.Or(opt.Beta2, 0.999)
	opt.Epsilon = cmp.Or(opt.Epsilon, 1e-8)
	const smallestEpsilon = 1e-30 // Less could round to 0 in float32, and a gradient of 0 would give NaN.
	err := cmp.Or(
		checkRange("Beta1", opt.Beta1, 0, 1),
		checkRange("Beta2", opt.Beta2, 0, 1),
		checkRange("Epsilon", opt.Epsilon, smallestEpsilon, math.Inf(1)),
		checkRange("WeightDecay", opt.WeightDecay, 0, math.Inf(1)),
		checkRange("MaxNorm", opt.MaxNorm, 0, math.Inf(1)),
	)
	if err != nil {
		return nil, named(err)
	}
	return &AdamW{model: m, options: opt, moments: map[*parameter]*moments{}}, nil
}

func checkRange(name string, value, least, limit float64) error {
	if least <= value && value < limit {
		return nil
	}
	return fmt.Errorf("%w: %s is %v, want at least %v and less than %v",
		operand.ErrOption, name, value, least, limit)
}

var errNoOptimiser = errors.New("the AdamW is nil or zero, want one from NewAdamW")

func (o *AdamW) isMade() bool { return o != nil && o.model != nil }

// Steps returns how many steps have been taken, those before a [AdamW.Restore] included. Each
// parameter counts only the steps for which it was not frozen, and this is the highest count.
func (o *AdamW) Steps() int {
	if !o.isMade() {
		return 0
	}
	var steps int
	for _, state := range o.moments {
		steps = max(steps, state.steps)
	}
	return steps
}

// Step moves each parameter that is not frozen against its gradient, and then sets that to zero.
// It returns the norm that all the gradients had together, before any clipping.
//
// A gradient that is not finite is an error that names its parameter, and nothing changes.
func (o *AdamW) Step(learningRate float64) (norm float64, err error) {
	if !o.isMade() {
		return 0, named(errNoOptimiser)
	}
	if err := o.checkRate(learningRate); err != nil {
		return 0, named(err)
	}
	m := o.model
	trained := m.trained()
	norm, faulty := m.norm(trained, chunk.gradient)
	if faulty != nil {
		return 0, named(fmt.Errorf("the gradient of %s is not finite", faulty.Name))
	}
	clip := 1.0
	if o.options.MaxNorm > 0 {
		const guard = 1e-6 // as in PyTorch's clip_grad_norm_
		clip = min(o.options.MaxNorm/(norm+guard), 1)
	}
	if clip*norm > math.Sqrt(math.MaxFloat32) {
		element, holder := largestElement(trained, chunk.gradient)
		return 0, named(fmt.Errorf("the gradient of %s reaches %.3g, which is too large to square in float32; "+
			"set a MaxNorm", holder.Name, element))
	}

	for _, p := range trained {
		if o.moments[p] == nil {
			shape := p.Value.Shape()
			o.moments[p] = &moments{mean: tensor.New[float32](shape...), square: tensor.New[float32](shape...)}
		}
		o.moments[p].steps++
	}
	m.eachChunk(trained, func(c chunk) {
		o.updateMoments(c, clip)
		o.updateValue(c, learningRate)
		clear(c.gradient())
	})
	return norm, nil
}

// checkRate returns an error unless a step can be taken at a learning rate.
func (o *AdamW) checkRate(learningRate float64) error {
	const mostRate = 1e6 // far beyond any in use, and far below what could overflow a weight
	if err := checkRange("the learning rate", learningRate, 0, mostRate); err != nil {
		return err
	}
	if decayed := learningRate * o.options.WeightDecay; decayed > 1 {
		return fmt.Errorf("%w: WeightDecay times the learning rate is %v, want at most 1, which is the whole weight",
			operand.ErrOption, decayed)
	}
	return nil
}

// updateMoments scales a chunk's gradient by clip, and blends it into the two means. It overwrites the
// gradient. The means of a rare token would decay to subnormal numbers, which are slow, so this uses
// the kernels, which flush those to zero.
func (o *AdamW) updateMoments(c chunk, clip float64) {
	set, state := o.model.options.Kernels, o.moments[c.parameter]
	g := simd.RowOf(c.gradient())
	blend := func(into *tensor.Tensor[float32], beta float64) {
		mean := simd.RowOf(c.of(into.Data()))
		set.Scale(mean, mean, float32(beta))
		set.AddScaled(mean, mean, simd.ColumnOf([]float32{float32(1 - beta)}), g)
	}
	set.Scale(g, g, float32(clip))
	blend(state.mean, o.options.Beta1)
	set.Product(g, g, g)
	blend(state.square, o.options.Beta2)
}

func (o *AdamW) updateValue(c chunk, learningRate float64) {
	opt, state := o.options, o.moments[c.parameter]

	// The means start at 0, so the early ones must be scaled up.
	steps := float64(state.steps)
	stepSize := float32(learningRate / (1 - math.Pow(opt.Beta1, steps)))
	rootScale := float32(1 / math.Sqrt(1-math.Pow(opt.Beta2, steps)))
	epsilon := float32(opt.Epsilon)
	kept := float32(1)
	isVector := c.weight.Kind == graph.VectorKind
	if !isVector {
		kept = float32(1 - learningRate*opt.WeightDecay)
	}

	value, mean, square := c.value(), c.of(state.mean.Data()), c.of(state.square.Data())
	for i := range value {
		root := float32(math.Sqrt(float64(square[i])))
		value[i] = kept*value[i] - stepSize*(mean[i]/(rootScale*root+epsilon))
	}
}
