package gguf

import (
	"fmt"
	"slices"
	"strings"
)

// A Scope is a translation with a prefix for the file's names of tensors, and one for transformers'.
type Scope struct {
	*Translation
	from, to string
}

// Under returns a scope that adds to the prefix of transformers' names.
func (s Scope) Under(prefix string) Scope {
	s.to += prefix
	return s
}

// Layers returns a scope for each layer, given what comes before "layers.0." in transformers. It leaves out those
// for multi-token prediction, whose tensors may be in the file or not.
func (s Scope) Layers(prefix string) (layers []Scope) {
	const mostLayers, mostDrafts = 1000, 16
	count, drafts := s.Size("block_count", 0), s.Int("nextn_predict_layers", 0)
	if count > mostLayers {
		s.Refuse("block_count", "past the limit of %d", mostLayers)
		count = 1
	}
	if drafts >= count || drafts > mostDrafts {
		s.Refuse("nextn_predict_layers", "want fewer than block_count, and at most %d", mostDrafts)
		drafts = 0
	}
	for index := range count {
		from := fmt.Sprintf("blk.%d.", index)
		if index >= count-drafts {
			s.Skip(from)
			continue
		}
		to := fmt.Sprintf("%slayers.%d.", prefix, index)
		layers = append(layers, Scope{Translation: s.Translation, from: from, to: to})
	}
	return layers
}

// Skip says that the tensors whose names start with any of some prefixes cannot change the result.
func (s Scope) Skip(prefixes ...string) {
	for name := range s.file.tensors {
		if rest, isUnder := strings.CutPrefix(name, s.from); isUnder && hasAnyPrefix(rest, prefixes) {
			s.isTaken[name] = true
		}
	}
}

// HasTensor reports whether the file has a tensor of this name.
func (s Scope) HasTensor(name string) bool {
	_, found := s.file.tensors[s.from+name]
	return found
}

// Take returns the first of some tensors that the file has, which is then accounted for.
func (s Scope) Take(names ...string) Tensor {
	name := s.from + names[max(slices.IndexFunc(names, s.HasTensor), 0)]
	tensor, found := s.file.tensors[name]
	if !found {
		return s.refuseTensor(fmt.Errorf("it has no tensor %s", name))
	}
	s.isTaken[name] = true
	if err := tensor.Type.Check(); err != nil {
		return s.refuseTensor(fmt.Errorf("the tensor %s %w", name, err))
	}
	isVector := tensor.Elements() == int64(tensor.cols())
	if isVector && tensor.Type.IsQuantised() {
		return tensor.Map(func(weight float64) float64 { return weight }) // Only the rows of a matrix stay packed.
	}
	return tensor
}

func (s Scope) refuseTensor(err error) Tensor {
	s.fail(err)
	return failed(err)
}

// Put gives a tensor its name in transformers.
func (s Scope) Put(name string, tensor Tensor) {
	const mostTensors = 500_000 // Each expert has its own.
	switch {
	case tensor.err != nil:
		s.fail(tensor.err)
	case len(s.Tensors) == mostTensors:
		s.fail(fmt.Errorf("its model is past the limit of %d tensors", mostTensors))
	default:
		s.Tensors[s.to+name] = tensor
	}
}

// Suffixes returns ".weight", and also ".bias" if the file has a bias under a name.
func (s Scope) Suffixes(name string) []string {
	if s.HasTensor(name + ".bias") {
		return []string{".weight", ".bias"}
	}
	return []string{".weight"}
}

// Rename moves a weight and any bias as they are, and returns the weight.
func (s Scope) Rename(from, to string) Tensor {
	for _, suffix := range s.Suffixes(from) {
		s.Put(to+suffix, s.Take(from+suffix))
	}
	return s.Take(from + ".weight")
}

// Floats reads a small tensor whose numbers belong in the config.
func (s Scope) Floats(name string) []float32 {
	const mostNumbers = 1 << 16
	tensor := s.Take(name)
	if tensor.Elements() > mostNumbers {
		tensor = tensor.misfit()
	}
	numbers, err := tensor.floats()
	s.fail(err)
	return numbers
}
