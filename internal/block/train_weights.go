package block

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/linattn/linattn/internal/simd"
)

// A Weight is a tensor of a model that is being trained. Its elements lie as in the checkpoint.
type Weight struct {
	Name  string
	Shape []int // as the model's settings have it
	Value []float32

	// Gradient is what a backward pass adds to. It is nil if the weight is frozen.
	Gradient []float32
}

// isTrained reports whether a weight wants its gradient. A nil weight does not.
func (w *Weight) isTrained() bool { return w != nil && w.Gradient != nil }

// matrix returns the value or the gradient as a matrix whose columns are the last axis. A vector
// is one row.
func (w *Weight) matrix(elements []float32) simd.Mat {
	cols := w.Shape[len(w.Shape)-1]
	return simd.MatOf(elements, len(elements)/cols, cols, cols)
}

// gradient returns the gradient as a matrix, which is absent unless the weight is trained.
func (w *Weight) gradient() simd.View {
	if !w.isTrained() {
		return simd.View{}
	}
	return simd.AsView(w.matrix(w.Gradient))
}

// A Supplier returns the first value of a weight, from a checkpoint or at random.
type Supplier func(name string, shape []int) ([]float32, error)

// Weights is a [Source] that keeps its tensors in memory, where an optimiser can change them.
// It gets each from its supplier when a loader first asks for it.
type Weights struct {
	byName map[string]*Weight
	supply Supplier
}

// Has implements [Source].
func (ws *Weights) Has(name string) bool { return ws.byName[name] != nil }

// Format implements [Source].
func (ws *Weights) Format(name string, shape []int) (simd.Format, error) {
	if ws.Has(name) {
		return simd.Float32, nil
	}
	value, err := ws.supply(name, shape)
	if err == nil {
		ws.byName[name] = &Weight{Name: name, Shape: shape, Value: value}
	}
	return simd.Float32, err
}

// Read implements [Source]. The loader has asked for the tensor's format already.
func (ws *Weights) Read(name string, shape []int, use func(first int, block simd.View) error) error {
	w := ws.byName[name]
	whole := w.matrix(w.Value)
	if len(shape) == 1 {
		whole = whole.Column()
	}
	if err := use(0, simd.AsView(whole)); err != nil {
		return fmt.Errorf("%s %w", name, err)
	}
	return nil
}

// sorted returns the weights in the order of their names.
func (ws *Weights) sorted() []*Weight {
	byName := func(a, b *Weight) int { return strings.Compare(a.Name, b.Name) }
	return slices.SortedFunc(maps.Values(ws.byName), byName)
}

// weight returns a tensor whose format has been checked, or nil unless the loader is for training.
func (l Loader) weight(name string) *Weight {
	if l.weights == nil {
		return nil
	}
	return l.weights.byName[l.prefix+name]
}
