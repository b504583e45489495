package layer

import (
	"fmt"
	"slices"
	"strings"

	"github.com/linattn/linattn/decay"
	"github.com/linattn/linattn/gla"
	"github.com/linattn/linattn/nn"
	"github.com/linattn/linattn/tensor"
)

// A reader reads the tensors of one token mixer. After an error it returns nil for
// everything, so that a family can read straight down.
type reader struct {
	checkpoint *nn.Checkpoint
	prefix     string
	err        error
}

// owners are what the layers belong to, as transformers saves a whole model, a
// multimodal one, or either without its head.
var owners = []string{"model.", "model.language_model.", "backbone.", "language_model.", ""}

func newReader(dir, block string) *reader {
	checkpoint, err := nn.Open(dir)
	if err != nil {
		return &reader{err: err}
	}
	names := checkpoint.Names()
	for _, owner := range owners {
		if i, _ := slices.BinarySearch(names, owner+block); i < len(names) && strings.HasPrefix(names[i], owner+block) {
			return &reader{checkpoint: checkpoint, prefix: owner + block}
		}
	}
	return &reader{err: fmt.Errorf("%s has no tensor under %s, after any of %q", dir, block, owners)}
}

// keep records the first error of a step, and returns its result.
func keep[T any](r *reader, step func() (*T, error)) (result *T) {
	if r.err == nil {
		result, r.err = step()
	}
	return result
}

// dtype returns how a tensor is stored, which must be as plain floats.
func (r *reader) dtype(name string) (dtype string) {
	if r.err == nil {
		dtype, r.err = r.checkpoint.Type(r.prefix + name)
	}
	if r.err == nil && dtype != "BF16" && dtype != "F16" && dtype != "F32" {
		r.err = fmt.Errorf("%s has type %s, want BF16, F16 or F32: quantised weights are not supported", r.prefix+name, dtype)
	}
	return dtype
}

// read returns a tensor of this shape. In the file it may have more axes of length 1.
func read[E gla.Element](r *reader, name string, shape ...int) *tensor.Tensor[E] {
	r.dtype(name)
	t := keep(r, func() (*tensor.Tensor[E], error) { return nn.Read[E](r.checkpoint, r.prefix+name) })
	return keep(r, func() (*tensor.Tensor[E], error) {
		if !slices.Equal(squeezed(t.Shape()), squeezed(shape)) {
			return nil, fmt.Errorf("%w: %s has shape %v, and the config makes it %v", gla.ErrShape, r.prefix+name, t.Shape(), shape)
		}
		return t.Reshape(shape...)
	})
}

func squeezed(shape []int) []int {
	return slices.DeleteFunc(slices.Clone(shape), func(n int) bool { return n == 1 })
}

func (r *reader) vector(name string, length int) *matrix { return read[float32](r, name, length) }

// optional is vector for a bias that the config may leave out.
func (r *reader) optional(present bool, name string, length int) *matrix {
	if !present {
		return nil
	}
	return r.vector(name, length)
}

// A part is a weight that is stacked with others, so that one product serves them all.
type part struct {
	name string // without ".weight"
	rows int
	// The rows are so many repeats of pieces with these heights, and are regrouped by piece.
	repeats int
	pieces  []int
}

func whole(name string, rows int) part { return part{name, rows, 1, []int{rows}} }

func interleaved(name string, repeats int, pieces ...int) part {
	var rows int
	for _, n := range pieces {
		rows += repeats * n
	}
	return part{name, rows, repeats, pieces}
}

func stack[E gla.Element](r *reader, cols int, parts []part) *tensor.Tensor[E] {
	var pieces [][]E
	for _, p := range parts {
		weight := read[E](r, p.name+".weight", p.rows, cols)
		if r.err != nil {
			return nil
		}
		start := 0
		for _, n := range p.pieces {
			for row := start; row < p.rows; row += p.rows / p.repeats {
				pieces = append(pieces, weight.Slice(0, row, row+n).Data())
			}
			start += n
		}
	}
	data := slices.Concat(pieces...)
	return keep(r, func() (*tensor.Tensor[E], error) { return tensor.FromSlice(data, len(data)/cols, cols) })
}

// linear returns one projection whose outputs are those of the parts, side by side. It
// keeps their type, or float32 if they differ.
func (r *reader) linear(in int, bias *matrix, parts ...part) *nn.Linear {
	dtype := r.dtype(parts[0].name + ".weight")
	if slices.ContainsFunc(parts, func(p part) bool { return r.dtype(p.name+".weight") != dtype }) {
		dtype = "F32"
	}
	switch dtype {
	case "BF16":
		return linearOf[tensor.BFloat16](r, in, bias, parts)
	case "F16":
		return linearOf[tensor.Float16](r, in, bias, parts)
	}
	return linearOf[float32](r, in, bias, parts)
}

func linearOf[E gla.Element](r *reader, in int, bias *matrix, parts []part) *nn.Linear {
	weight := stack[E](r, in, parts)
	return keep(r, func() (*nn.Linear, error) { return nn.NewLinear(weight, bias) })
}

// conv returns a convolution with SiLU over the channels of the parts.
func (r *reader) conv(taps int, bias *matrix, parts ...part) *nn.Conv {
	weight := stack[float32](r, taps, parts)
	return keep(r, func() (*nn.Conv, error) { return nn.NewConv(weight, bias, true) })
}

// norm reads a weight of some length for a norm of so many channels and groups.
func (r *reader) norm(name string, length, channels, groups int, epsilon float64, gate nn.Gate) *nn.RMSNorm {
	weight := r.vector(name+".weight", length)
	return keep(r, func() (*nn.RMSNorm, error) { return nn.NewRMSNorm(weight, channels, groups, epsilon, gate) })
}

// decay reads A_log and dt_bias.
func (r *reader) decay(heads, gates int) *decay.Softplus {
	a, bias := r.vector("A_log", heads), r.vector("dt_bias", gates)
	return keep(r, func() (*decay.Softplus, error) { return decay.NewSoftplus(a, bias) })
}
