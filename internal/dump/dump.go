// Package dump reads and writes the arguments and results of a call as a
// safetensors file, under the names that docs/checking.md lists.
package dump

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"slices"

	"github.com/google/renameio/v2/maybe"
	"github.com/nlpodyssey/safetensors"

	"github.com/linattn/linattn/internal/verify"
	"github.com/linattn/linattn/tensor"
)

// The names of the arguments. Package verify has those of the results.
const (
	Q           = "q"
	K           = "k"
	V           = "v"
	G           = "g"
	Gamma       = "g_gamma"
	State       = "initial_state"
	DO          = "do"
	DFinalState = "dfinal_state"
	Offsets     = "cu_seqlens"
)

// Arguments lists the arguments that hold floating-point numbers.
var Arguments = []string{Q, K, V, G, Gamma, State, DO, DFinalState}

var aliases = map[string]string{
	"h0": State, "ht": verify.FinalState, "dht": DFinalState, "dh0": verify.DState,
	"gk": G, "dgk": verify.DG, "gamma": Gamma, "dgamma": verify.DGamma, "offsets": Offsets,
}

// A Layout says how a file's axes differ from those of package gla.
type Layout struct {
	HeadFirst  bool // [B,H,T,·] instead of [B,T,H,·]
	ValueFirst bool // [N,H,V,K] instead of [N,H,K,V]
}

// Axes returns the permutation that takes a tensor from the file's order to that
// of package gla, and back.
func (l Layout) Axes(name string, rank int) []int {
	axes := make([]int, rank)
	for i := range axes {
		axes[i] = i
	}
	switch isState := name == State || name == DFinalState || verify.IsState(name); {
	case isState && l.ValueFirst && rank == 4:
		axes[2], axes[3] = 3, 2
	case !isState && l.HeadFirst && rank >= 3:
		axes[1], axes[2] = 2, 1
	}
	return axes
}

// A Tensor is one of a file's arguments or results. Its zero value is an absent one.
type Tensor struct {
	Name   string // as the file spells it
	Type   safetensors.DType
	Values *tensor.Tensor[float64] // with the axes of package gla
}

// A File is a dump in memory.
type File struct {
	Layout
	Tensors map[string]Tensor // by the names of this package and of package verify
	Offsets []int
	Unused  []string // sorted

	raw      map[string]safetensors.TensorView // by the file's own names
	metadata map[string]string
}

// Read reads a file. It does not check that the tensors fit each other; [File.Problem] does.
func Read(path string, layout Layout) (*File, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	content, err := safetensors.Deserialize(data)
	if err != nil {
		return nil, fmt.Errorf("%s is truncated or is not a safetensors file: %w", path, err)
	}
	_, header, _ := safetensors.ReadMetadata(data) // Deserialize has checked it
	f := &File{Layout: layout, Tensors: map[string]Tensor{}, raw: map[string]safetensors.TensorView{}, metadata: header.Metadata()}
	for _, t := range content.Tensors() {
		f.raw[t.Name] = t.TensorView
	}
	for _, spelling := range slices.Sorted(maps.Keys(f.raw)) {
		if err := f.adopt(spelling); err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
	}
	return f, nil
}

func (f *File) adopt(spelling string) (err error) {
	name, view := cmp.Or(aliases[spelling], spelling), f.raw[spelling]
	if earlier, taken := f.Tensors[name]; taken {
		return fmt.Errorf("both %s and %s are present, want one", earlier.Name, spelling)
	}
	t := Tensor{Name: spelling, Type: view.DType()}
	switch {
	case name == Offsets:
		f.Offsets, err = decodeOffsets(view)
	case slices.Contains(Arguments, name) || slices.Contains(verify.Names, name):
		if t.Values, err = decodeFloats(view); err == nil {
			t.Values = t.Values.Permute(f.Axes(name, t.Values.Rank())...)
		}
	default:
		f.Unused = append(f.Unused, spelling)
		return nil
	}
	if err != nil {
		return fmt.Errorf("%s %w", spelling, err)
	}
	f.Tensors[name] = t
	return nil
}

// Remove drops a tensor, if the file has it.
func (f *File) Remove(name string) {
	if t, ok := f.Tensors[name]; ok {
		delete(f.raw, t.Name)
		delete(f.Tensors, name)
	}
}

// Put adds or replaces a tensor, rounded to a floating-point type.
func (f *File) Put(name string, dtype safetensors.DType, values *tensor.Tensor[float64]) error {
	view, err := encodeFloats(dtype, values.Permute(f.Axes(name, values.Rank())...))
	if err != nil {
		return err
	}
	f.Remove(name)
	f.raw[name] = view
	return f.adopt(name)
}

// Write replaces the file at path, or leaves it as it was.
func (f *File) Write(path string) error {
	data, err := safetensors.Serialize(f.raw, f.metadata)
	if err != nil {
		return err
	}
	return maybe.WriteFile(path, data, 0o666)
}
