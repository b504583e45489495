package block

import (
	"cmp"
	"fmt"
	"slices"
	"sync"

	"github.com/linattn/linattn/internal/attention"
	"github.com/linattn/linattn/internal/neural"
	"github.com/linattn/linattn/internal/operand"
	"github.com/linattn/linattn/internal/simd"
)

// A Source has a model's tensors, under their names in the checkpoint. It treats each as a matrix
// whose columns are the last axis, except that a vector has one column. checkpoint.Weights is a Source.
type Source interface {
	// Has reports whether there is a tensor of this name.
	Has(name string) bool

	// Format checks a tensor's shape, and returns the format that Read will give it in.
	Format(name string, shape []int) (simd.Format, error)

	// Read passes a tensor to use in blocks of rows, each with the index of its first row. Calls
	// of use may run at once. Read puts the tensor's name in front of an error from use.
	Read(name string, shape []int, use func(first int, block simd.View) error) error
}

// A Loader makes the pieces of a block from the tensors of a source. After an error its methods
// read nothing and return useless pieces, so that a block can load straight down and ask [Loader.Err] once.
// A Loader is for one goroutine.
type Loader struct {
	prefix string
	*loading
}

// loading is what a Loader shares with those that are made from it by [Loader.Under].
type loading struct {
	source    Source
	weights   *Weights // the same source, if the model is for training
	kernels   simd.Set
	precision neural.Precision // of the projections
	err       error

	gain           float64 // the largest norm of a row of a stack, and at least 1
	largestElement float64 // of a vector
	multiplied     float64 // the product of the multipliers that are above 1

	layouts []attention.Layout // of the softmax layers so far
}

// NewLoader returns a loader of a source's tensors.
func NewLoader(source Source, kernels simd.Set) Loader {
	return Loader{loading: &loading{source: source, kernels: kernels, gain: 1, multiplied: 1}}
}

// SetPrecision chooses how later projections multiply, apart from their exact rows.
func (l Loader) SetPrecision(p neural.Precision) {
	l.precision = p
	l.err = cmp.Or(l.err, p.Check())
}

// Under returns a loader that puts a prefix, such as "layers.0.mixer.", before every name.
func (l Loader) Under(prefix string) Loader { return Loader{l.prefix + prefix, l.loading} }

// Err returns the first error.
func (l Loader) Err() error { return l.err }

// A mixer multiplies at most five values together. If each is below largestSafeValue, float32 has
// room left for their sums.
const largestSafeValue = 1 << 22

// SafeNorm returns a norm of a token up to which a mixer with the tensors so far cannot overflow.
// A token passes through at most two stacks on its way to the operator.
func (l Loader) SafeNorm() float64 {
	if l.largestElement > largestSafeValue {
		return 0
	}
	return largestSafeValue / (l.gain * l.gain * l.multiplied)
}

// Has reports whether there is a tensor of this name.
func (l Loader) Has(name string) bool { return l.source.Has(l.prefix + name) }

// FirstOf returns the first of some names that has a tensor ".weight", or else the first of all.
func (l Loader) FirstOf(names ...string) string {
	found := slices.IndexFunc(names, func(name string) bool { return l.Has(name + ".weight") })
	return names[max(found, 0)]
}

// format checks a tensor. It must come before any memory is made for the tensor, since a config
// can claim any size.
func (l Loader) format(name string, shape []int) (format simd.Format) {
	if l.err == nil {
		format, l.err = l.source.Format(l.prefix+name, shape)
	}
	return format
}

var gauges = sync.Pool{New: func() any { return new(Gauge) }}

// read passes a tensor to use as [Source.Read] does, and returns the largest norm of a row. It
// refuses a NaN or an Inf, which would otherwise be blamed on every request.
func (l Loader) read(name string, shape []int, use func(first int, block simd.View)) (largest float64) {
	if l.err != nil {
		return 0
	}
	var mu sync.Mutex // guards largest
	l.err = l.source.Read(l.prefix+name, shape, func(first int, block simd.View) error {
		gauge := gauges.Get().(*Gauge)
		defer gauges.Put(gauge)
		norm := gauge.LargestNorm(l.kernels, block)
		if notFinite(float32(norm)) {
			if e, found := gauge.FindNotFinite(l.kernels, block); found {
				return notFiniteError(name, e.Value, first+e.Row)
			}
		}
		use(first, block)

		mu.Lock()
		defer mu.Unlock()
		largest = max(largest, norm)
		return nil
	})
	return largest
}

// notFiniteError returns the error for a weight that is NaN or Inf. For the weights of a gate it
// wraps the error that package decay gives for them.
func notFiniteError(name string, value float32, row int) error {
	err := fmt.Errorf("has %v in row %d, want finite numbers", value, row)
	if name == "A_log" || name == "dt_bias" {
		return fmt.Errorf("%w: %w", err, operand.ErrGate)
	}
	return err
}

// vector reads a whole vector.
func (l Loader) vector(name string, length int) []float32 {
	l.format(name, []int{length})
	if l.err != nil {
		return nil
	}
	values := make([]float32, length)
	largest := l.read(name, []int{length}, func(first int, block simd.View) {
		block.Load(l.kernels, simd.ColumnOf(values[first:first+block.Rows]), 0)
	})
	l.largestElement = max(l.largestElement, largest)
	return values
}

// stackFormat checks the weights of a stack. It returns their format, or float32 if they differ.
func (l Loader) stackFormat(s Stack) simd.Format {
	var formats []simd.Format
	for _, part := range s.Parts {
		formats = append(formats, l.format(part.name+".weight", s.shape(part)))
	}
	if len(slices.Compact(formats)) > 1 {
		return simd.Float32
	}
	return formats[0]
}

// readStack passes every row of a stack to use, some at a time, with the index of the first.
// Calls of use may run at once.
func (l Loader) readStack(s Stack, use func(first int, rows simd.View)) {
	var partStart int
	for _, part := range s.Parts {
		gain := l.read(part.name+".weight", s.shape(part), func(first int, block simd.View) {
			for r := range part.runs(first, first+block.Rows) {
				use(partStart+r.to, block.RowRange(r.from-first, r.rows))
			}
		})
		l.gain = max(l.gain, gain)
		partStart += part.rows()
	}
}

// bias returns the bias of a stack, or nil if it has none.
func (l Loader) bias(s Stack) []float32 {
	if !s.Bias {
		return nil
	}
	var bias []float32
	for _, part := range s.Parts {
		stored := l.vector(part.name+".bias", part.rows())
		stacked := make([]float32, len(stored))
		for r := range part.runs(0, len(stored)) {
			copy(stacked[r.to:], stored[r.from:r.from+r.rows])
		}
		bias = append(bias, stacked...)
	}
	return bias
}
