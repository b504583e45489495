// Package peft reads and writes LoRA adapters in the format of Hugging Face's PEFT.
//
// An [Adapter] gives a graph.Loader the update of each projection, from a file or newly drawn. It learns the
// model's projections only by being asked about them, so it is complete once the model has loaded.
package peft

import (
	"crypto/sha256"
	"fmt"
	"io"
	"slices"

	"github.com/linattn/linattn/internal/checkpoint"
	"github.com/linattn/linattn/internal/checkpoint/safetensors"
	"github.com/linattn/linattn/internal/graph"
	"github.com/linattn/linattn/tensor"
)

// An Adapter is the low-rank updates of one model. It is a [graph.Adapter].
type Adapter struct {
	origin
	updates []update
}

// An origin is where an adapter's factors come from.
type origin interface {
	// factors returns a target's update as the file has it, or nil.
	factors(t graph.Target) (*graph.LowRank, error)

	// CheckUsed returns an error if some of the adapter has not been applied, once the model has loaded. It passes
	// over the tensors that the caller knows to be harmless.
	CheckUsed(harmless func(name string) bool) error

	// CheckTrainable returns an error if PEFT would train the adapter otherwise than as plain LoRA.
	CheckTrainable() error

	// saving returns the config that belongs to some updates.
	saving(updates []update) checkpoint.AdapterSaving
}

// An update is that of one target, in the order of the model's weights.
type update struct {
	*graph.LowRank
	target graph.Target
}

// Update implements [graph.Adapter].
func (a *Adapter) Update(t graph.Target) (*graph.LowRank, error) {
	factors, err := a.factors(t)
	if factors == nil || err != nil {
		return nil, err
	}
	u := update{LowRank: factors, target: t}
	u.fromFileOrder()
	a.updates = append(a.updates, u)
	return factors, nil
}

// Params returns the factors of all the updates.
func (a *Adapter) Params() (params []*graph.Param) {
	for _, u := range a.updates {
		params = append(params, u.A, u.B)
	}
	return params
}

// Identity returns a digest of a model's identity and of the updates, or that identity itself if there are none.
// Saved slots hold it, so its definition is part of their format.
func (a *Adapter) Identity(base string) string {
	if len(a.updates) == 0 {
		return base
	}
	lines := make([]string, len(a.updates))
	for i, u := range a.updates {
		lines[i] = fmt.Sprintf("%s %v %x %x", withinModel(u.target.Name), u.Scale, digestOf(u.A), digestOf(u.B))
	}
	slices.Sort(lines)
	return fmt.Sprintf("%x", sha256.Sum256(fmt.Append(nil, base, lines)))
}

// Save writes the adapter's folder, with the values that its params have now.
func (a *Adapter) Save(dir string) error {
	file := safetensors.File{Tensors: map[string]safetensors.Entry{}, Metadata: map[string]string{"format": "pt"}}
	for _, u := range a.updates {
		down, up := u.inFileOrder()
		file.Tensors[down.Name] = entryOf(down)
		file.Tensors[up.Name] = entryOf(up)
	}
	return a.saving(a.updates).Save(dir, file.Reader())
}

func entryOf(p *graph.Param) safetensors.Entry {
	values, _ := tensor.FromSlice(p.Value, p.Shape...) // A param's value has its shape.
	return safetensors.FromTensor(values)
}

func digestOf(p *graph.Param) []byte {
	digest := sha256.New()
	io.Copy(digest, entryOf(p).Bytes()) // Neither side can fail.
	return digest.Sum(nil)
}
