package train

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"hash/crc32"
	"io"
	"slices"

	"github.com/linattn/linattn/internal/checkpoint"
	"github.com/linattn/linattn/internal/checkpoint/safetensors"
	"github.com/linattn/linattn/tensor"
)

// A saved optimiser has three tensors for each parameter that has had a step. Their names are the
// parameter's with these endings, which are PyTorch's.
const (
	meanEnding   = ".exp_avg"
	squareEnding = ".exp_avg_sq"
	stepsEnding  = ".step"
)

// Save writes the optimiser's state, as a safetensors file with a version and a checksum. Save the
// model too, before the next step. The options and the gradients are no part of the state.
func (o *AdamW) Save(w io.Writer) error {
	if !o.isMade() {
		return named(errNoOptimiser)
	}
	tensors := entries{}
	for p, state := range o.moments {
		steps := tensor.New[float64]()
		steps.Set(float64(state.steps))
		tensors[p.Name+meanEnding] = safetensors.FromTensor(state.mean)
		tensors[p.Name+squareEnding] = safetensors.FromTensor(state.square)
		tensors[p.Name+stepsEnding] = safetensors.FromTensor(steps)
	}
	return named(checkpoint.WriteSlot(w, o.label(), tensors))
}

// Restore reads a state that [AdamW.Save] wrote. With the same options and batches, the steps that
// follow have the bits of a run that never stopped.
//
// The model must have the values that it had then, so a state cannot be paired with the weights of
// another step. After an error the optimiser is as it was.
func (o *AdamW) Restore(r io.Reader) error {
	if !o.isMade() {
		return named(errNoOptimiser)
	}
	tensors, err := checkpoint.ReadSlot(r, o.label())
	if err != nil {
		return named(err)
	}
	restored := map[*parameter]*moments{}
	for _, p := range o.model.parameters {
		if _, hadStep := tensors[p.Name+stepsEnding]; !hadStep {
			continue
		}
		restored[p], err = readMoments(tensors, p)
		if err != nil {
			return named(err)
		}
	}
	o.moments = restored
	return nil
}

func readMoments(tensors entries, p *parameter) (*moments, error) {
	mean, meanErr := readTensor[float32](tensors, p.Name+meanEnding, p.Value.Shape())
	square, squareErr := readTensor[float32](tensors, p.Name+squareEnding, p.Value.Shape())
	steps, stepsErr := readTensor[float64](tensors, p.Name+stepsEnding, nil)
	if err := cmp.Or(meanErr, squareErr, stepsErr); err != nil {
		return nil, err
	}
	return &moments{steps: int(steps.At()), mean: mean, square: square}, nil
}

func readTensor[E tensor.Float](tensors entries, name string, shape []int) (*tensor.Tensor[E], error) {
	entry, ok := tensors[name]
	if !ok || !slices.Equal(entry.Shape, shape) {
		return nil, fmt.Errorf("the saved optimiser has no tensor %s of shape %v", name, shape)
	}
	return safetensors.Load[E](entry)
}

// label ties a saved state to the model's values. Its digest is part of the format.
func (o *AdamW) label() checkpoint.SlotLabel {
	digest := sha256.New()
	for _, p := range o.model.parameters {
		checksum := crc32.New(crc32.MakeTable(crc32.Castagnoli))
		io.Copy(checksum, safetensors.FromTensor(p.Value).Bytes()) // neither side can fail
		fmt.Fprintf(digest, "%s %08x\n", p.Name, checksum.Sum32())
	}
	return checkpoint.SlotLabel{
		Noun:    "optimiser",
		Format:  "linattn.adamw",
		Version: "1",
		Weights: fmt.Sprintf("%x", digest.Sum(nil)),
	}
}
