package block

import (
	"github.com/linattn/linattn/internal/graph"
	"github.com/linattn/linattn/internal/neural"
	"github.com/linattn/linattn/internal/work"
)

// Mixer is the settings of a block that carries a state of fixed size from token to token.
type Mixer interface {
	Load(l graph.Loader) graph.Block

	// Recurrence names the mixer and any settings that its states depend on. A layer's saved slots
	// hold a digest of it, so the text for given settings must never change.
	Recurrence() string
}

// activationWords stand for the activations in a mixer's Recurrence, so none of them may change.
var activationWords = map[neural.Activation]string{
	neural.Identity:    "identity",
	neural.Sigmoid:     "sigmoid",
	neural.SiLU:        "silu",
	neural.Softplus:    "softplus",
	neural.ReLUSquared: "relu2",
	neural.ReLU:        "relu",
	neural.LogSigmoid:  "logsigmoid",
	neural.ELUPlusOne:  "elu+1",
	neural.GELU:        "gelu",
	neural.GELUByTanh:  "gelu-tanh",
	neural.PowLU:       "powlu",
	neural.Tanh:        "tanh",
}

// queryKeyEpsilon is the ε with which the delta rules normalise queries and keys. Their code fixes it,
// whatever the config says.
const queryKeyEpsilon = 1e-6

// separateInputs returns the projections of queries, keys, values and any output gates, as flash-linear-attention
// names them.
func separateInputs(queries, keys, values, gates int) []graph.Part {
	parts := []graph.Part{graph.Whole("q_proj", queries), graph.Whole("k_proj", keys), graph.Whole("v_proj", values)}
	if gates > 0 {
		parts = append(parts, graph.Whole("g_proj", gates))
	}
	return parts
}

// convolveOr returns a convolution of x, or only an activation of it if the convolution is nil.
func convolveOr(p *graph.Pass, conv *graph.Conv, activation neural.Activation, x graph.Value) graph.Value {
	if conv == nil {
		return p.Apply(activation, x)
	}
	return p.Convolve(conv, x)
}

// separateConvs returns the convolutions of queries, keys and values, as flash-linear-attention names them.
func separateConvs(queries, keys, values int) []graph.Part {
	return []graph.Part{
		graph.Whole("q_conv1d", queries),
		graph.Whole("k_conv1d", keys),
		graph.Whole("v_conv1d", values),
	}
}

// loadConvs loads some convolutions as one. transformers joins them in the tensor conv1d. It saves either that,
// or thirds of it under the separate names, whatever the widths of the queries, keys and values are.
func loadConvs(l graph.Loader, taps int, parts []graph.Part) *graph.Conv {
	stack := graph.Stack{Cols: taps, Parts: parts}
	rows := stack.Rows()
	third := work.CeilDiv(rows, 3)
	switch {
	case l.Has("conv1d.weight"):
		stack = graph.Dense("conv1d", rows, taps)
	case l.HasShape("q_conv1d.weight", third, 1, taps):
		stack.Parts = separateConvs(third, third, rows-2*third)
	}
	return l.Conv(stack, neural.SiLU)
}
