package checkpoint

import (
	"crypto/sha256"
	"fmt"
	"hash/crc32"
	"io"
	"maps"
	"math"
	"slices"
	"strings"
	"sync"
	"unsafe"

	"github.com/linattn/linattn/internal/checkpoint/safetensors"
	"github.com/linattn/linattn/internal/operand"
	"github.com/linattn/linattn/internal/simd"
)

// Weights reads the tensors of one model, and keeps account of them. Its methods take names
// without the model's prefix, and its errors give them in full. Any number of goroutines
// may use it at once.
type Weights struct {
	files  *Files
	prefix string

	mu   sync.Mutex
	read map[string]fingerprint // by name
}

// A fingerprint is what a tensor adds to the identity of the weights.
type fingerprint struct {
	dtype    safetensors.Type
	checksum uint32
}

// castagnoli is the CRC that CPUs compute faster than they can read a file.
var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// formats has the types that a weight may be stored in.
var formats = map[safetensors.Type]simd.Format{
	safetensors.F32:  simd.Float32,
	safetensors.BF16: simd.BFloat16,
	safetensors.F16:  simd.Float16,
}

// Weights returns a new account of the tensors under a prefix.
func (f *Files) Weights(prefix string) *Weights {
	return &Weights{files: f, prefix: prefix, read: map[string]fingerprint{}}
}

// Has reports whether there is a tensor of this name.
func (w *Weights) Has(name string) bool { return w.files.Has(w.prefix + name) }

// Format checks that a tensor is a matrix of plain floats with so many rows and columns,
// and returns how they are stored. In the file it may have more or fewer axes of length 1.
func (w *Weights) Format(name string, rows, cols int) (simd.Format, error) {
	entry, err := w.entry(name, rows, cols)
	return formats[entry.Type], err
}

func (w *Weights) entry(name string, rows, cols int) (safetensors.Entry, error) {
	name = w.prefix + name
	entry, err := w.files.Entry(name)
	if err != nil {
		return entry, err
	}
	if _, ok := formats[entry.Type]; !ok {
		advice := "quantised weights are not supported"
		if entry.Type == safetensors.F64 {
			advice = "save the model in float32"
		}
		stored := entry.Type.Printable()
		return entry, w.files.Errorf(name, "has type %.20s, want BF16, F16 or F32: %s", stored, advice)
	}
	if want := squeezed([]int{rows, cols}); !slices.Equal(squeezed(entry.Shape), want) {
		return entry, w.files.Errorf(name, "has shape %v, and the config makes it %v: %w",
			entry.Shape, want, operand.ErrShape)
	}
	if float64(rows)*float64(cols)*4 > math.MaxInt {
		return entry, w.files.Errorf(name, "has shape %v, which is too large for this machine", entry.Shape)
	}
	return entry, nil
}

// squeezed returns a shape without its axes of length 1.
func squeezed(shape []int) []int {
	return slices.DeleteFunc(slices.Clone(shape), func(n int) bool { return n == 1 })
}

// A block of rows fills about a quarter of the L2 cache, and is a whole number of the panels
// that a projection is packed in.
const (
	blockBytes    = 256 << 10
	blockRowsUnit = simd.PanelCols
)

var blockBuffers = sync.Pool{New: func() any { return new(simd.Buffer) }}

// Read checks a tensor as [Weights.Format] does, and passes it to use in order, a block of
// rows at a time, with the index of the block's first row. The block is valid only during
// that call. An error from use must read well after the tensor's name.
func (w *Weights) Read(name string, rows, cols int, use func(first int, block simd.View) error) error {
	entry, err := w.entry(name, rows, cols)
	if err != nil {
		return err
	}
	rowBytes := cols * entry.Type.Size()
	blockRows := min(max(blockBytes/rowBytes/blockRowsUnit, 1)*blockRowsUnit, rows)
	buffer := blockBuffers.Get().(*simd.Buffer)
	defer blockBuffers.Put(buffer)
	memory := unsafe.Pointer(&buffer.Floats(blockRows * cols)[0])

	stored := entry.Bytes()
	var checksum uint32
	for first := 0; first < rows; first += blockRows {
		n := min(blockRows, rows-first)
		data := unsafe.Slice((*byte)(memory), n*rowBytes)
		if _, err := io.ReadFull(stored, data); err != nil {
			return w.files.Errorf(w.prefix+name, "cannot be read: %w", err)
		}
		checksum = crc32.Update(checksum, castagnoli, data)
		entry.Type.SwapIfBigEndian(data)
		if err := use(first, simd.ViewOf(memory, formats[entry.Type], n, cols, cols, 1)); err != nil {
			return w.files.Errorf(w.prefix+name, "%w", err)
		}
	}

	w.mu.Lock()
	defer w.mu.Unlock()
	w.read[name] = fingerprint{dtype: entry.Type, checksum: checksum}
	return nil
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
				"leaving it out could change the result", w.files.path, full)
		}
	}
	return nil
}

// listedNames returns the names in the index, and then any others in the shards that have
// been read. transformers loads every tensor of a shard, whether or not the index lists it.
func (w *Weights) listedNames() []string {
	shards := map[*shard]bool{}
	for name := range w.read {
		shards[w.files.shardOf[w.prefix+name]] = true
	}
	var unlisted []string
	for shard := range shards {
		tensors, _ := shard.tensors() // a shard that has gone since it was read hides nothing
		for name := range tensors {
			if !w.files.Has(name) {
				unlisted = append(unlisted, name)
			}
		}
	}
	slices.Sort(unlisted)
	return slices.Concat(w.files.names, unlisted)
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
