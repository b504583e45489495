package train

import (
	"crypto/sha256"
	"fmt"
	"hash/crc32"
	"io"
	"math"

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
// another step, nor with another base. After an error the optimiser is as it was.
func (o *AdamW) Restore(r io.Reader) error {
	if !o.isMade() {
		return named(errNoOptimiser)
	}
	saved := map[*parameter]*savedMoments{}
	err := checkpoint.ReadSlot(r, o.label(), func(plan *checkpoint.SlotPlan) {
		for _, p := range o.model.parameters {
			if hadStep := plan.Has(p.Name + stepsEnding); hadStep {
				saved[p] = planMoments(plan, p)
			}
		}
	})
	if err != nil {
		return named(err)
	}

	restored := map[*parameter]*moments{}
	for p, state := range saved {
		steps := state.steps[0]
		isCount := steps >= 1 && steps < math.MaxInt && steps == math.Trunc(steps)
		if !isCount {
			return named(fmt.Errorf("the saved %s is %v, want a whole number from 1 up", p.Name+stepsEnding, steps))
		}
		restored[p] = &moments{steps: int(steps), mean: state.mean, square: state.square}
	}
	o.moments = restored
	return nil
}

// savedMoments are a parameter's moments, in the types that the file has.
type savedMoments struct {
	steps        [1]float64
	mean, square *tensor.Tensor[float32]
}

// planMoments returns fresh memory that a parameter's moments will be read into.
func planMoments(plan *checkpoint.SlotPlan, p *parameter) *savedMoments {
	shape := p.Value.Shape()
	saved := &savedMoments{mean: tensor.New[float32](shape...), square: tensor.New[float32](shape...)}
	plan.Float32s(saved.mean.Data(), p.Name+meanEnding, shape...)
	plan.Float32s(saved.square.Data(), p.Name+squareEnding, shape...)
	plan.Float64s(saved.steps[:], p.Name+stepsEnding)
	return saved
}

// label ties a saved state to the model's values. Its digest is part of the format.
func (o *AdamW) label() checkpoint.SlotLabel {
	digest := sha256.New()
	if o.model.isAdapter() {
		fmt.Fprintln(digest, o.model.Origin()) // The base is no parameter.
	}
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

// Origin returns a digest of the weights that the model was loaded from, or of its base if it is an adapter.
// Training does not change it. Store it with a run, to notice later that the run is resumed on another model.
// It is empty for a model from [New].
func (m *Model) Origin() string {
	switch {
	case !m.isLoaded():
		return ""
	case m.isAdapter():
		return m.loaded.BaseIdentity
	}
	return m.loaded.Identity
}
