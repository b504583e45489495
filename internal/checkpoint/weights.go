package checkpoint

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"sync"

	"github.com/linattn/linattn/internal/checkpoint/safetensors"
	"github.com/linattn/linattn/internal/operand"
	"github.com/linattn/linattn/internal/simd"
)

// Weights reads the tensors of one model, and keeps account of them. Its methods take names
// without the model's prefix, and its errors give them in full. Any number of goroutines
// may use it at once.
type Weights struct {
	// Workers is the most goroutines that read one tensor, or 0 for as many as pay.
	Workers int

	// Progress is called, unless it is nil, with the bytes of each band that has been read.
	// Its calls do not overlap.
	Progress func(bytes int)

	tensors *Tensors
	prefix  string

	mu   sync.Mutex
	read map[string]fingerprint // by name
}

// A fingerprint is what a tensor adds to the identity of the weights.
type fingerprint struct {
	dtype    safetensors.Type
	checksum uint32
}

const float32Size = 4

// formats has the types that a weight may be stored in.
var formats = map[safetensors.Type]simd.Format{
	safetensors.F32:  simd.Float32,
	safetensors.BF16: simd.BFloat16,
	safetensors.F16:  simd.Float16,
}

// Weights returns a new account of the tensors under a prefix.
func (t *Tensors) Weights(prefix string) *Weights {
	return &Weights{tensors: t, prefix: prefix, read: map[string]fingerprint{}}
}

// Has reports whether there is a tensor of this name.
func (w *Weights) Has(name string) bool { return w.tensors.Has(w.prefix + name) }

// Format checks that a tensor has some shape and holds weights, and returns the format that they are read
// in, which is float32 if they are quantised. In the file it may have more or fewer axes of length 1.
func (w *Weights) Format(name string, shape []int) (simd.Format, error) {
	entry, err := w.entry(name, shape)
	return formats[entry.Type], err
}

func (w *Weights) entry(name string, shape []int) (safetensors.Entry, error) {
	name = w.prefix + name
	entry, err := w.tensors.Entry(name)
	if err != nil {
		return entry, err
	}
	_, isFloat := formats[entry.Type]
	isQuantised := w.tensors.mayBeQuantised && quantisedType(entry) != nil
	if !isFloat && !isQuantised {
		advice := "quantised weights are not supported outside a GGUF file"
		if entry.Type == safetensors.F64 {
			advice = "save the model in float32"
		}
		stored := entry.Type.Printable()
		return entry, w.tensors.Errorf(name, "has type %.20s, want BF16, F16 or F32: %s", stored, advice)
	}
	cutsPackets := isQuantised && (len(shape) < 2 || shape[len(shape)-1] == 1)
	if want := squeezed(shape); !slices.Equal(squeezed(entry.Shape), want) || cutsPackets {
		return entry, w.tensors.Errorf(name, "has shape %v, and the config makes it %v: %w",
			entry.Shape, want, operand.ErrShape)
	}
	widened := int64(float32Size)
	for _, length := range entry.Shape {
		widened *= int64(length)
	}
	if widened > math.MaxInt {
		return entry, w.tensors.Errorf(name, "has shape %v, which is too large for this machine", entry.Shape)
	}
	return entry, nil
}

// squeezed returns a shape without its axes of length 1.
func squeezed(shape []int) []int {
	return slices.DeleteFunc(slices.Clone(shape), func(n int) bool { return n == 1 })
}

// CheckUsed returns an error that names a tensor which has not been read, unless the caller
// knows it to be harmless. Such a tensor is a part of the model that would otherwise be left
// out in silence. Tensors outside the prefix do not count.
func (w *Weights) CheckUsed(harmless func(name string) bool) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, full := range w.listedNames() {
		name, inside := strings.CutPrefix(full, w.prefix)
		if _, read := w.read[name]; inside && !read && !harmless(name) {
			return fmt.Errorf("%s has the tensor %s, which a model with its config does not use; "+
				"leaving it out could change the result", w.tensors.path, full)
		}
	}
	return nil
}

// listedNames returns the names in the index, and then any others in the shards that have
// been read. transformers loads every tensor of a shard, whether or not the index lists it.
func (w *Weights) listedNames() []string {
	shards := map[*shard]bool{}
	for name := range w.read {
		shards[w.tensors.shardOf[w.prefix+name]] = true
	}
	var unlisted []string
	for shard := range shards {
		tensors, _ := shard.tensors() // Its header has been read without error.
		for name := range tensors {
			if !w.tensors.Has(name) {
				unlisted = append(unlisted, name)
			}
		}
	}
	slices.Sort(unlisted)
	return slices.Concat(w.tensors.names, unlisted)
}

// Identity returns a digest of the tensors that have been read, and of a line of settings.
// It depends on neither the prefix nor the division into shards. Saved slots hold it, so
// its definition is part of their format.
func (w *Weights) Identity(settings string) string {
	w.mu.Lock()
	defer w.mu.Unlock()
	digest := sha256.New()
	fmt.Fprintln(digest, settings)
	for _, name := range slices.Sorted(maps.Keys(w.read)) {
		fmt.Fprintf(digest, "%s %s %08x\n", name, w.read[name].dtype, w.read[name].checksum)
	}
	return fmt.Sprintf("%x", digest.Sum(nil))
}
