package graph

import (
	"fmt"
	"math"
	"slices"
	"sync"

	"github.com/linattn/linattn/internal/neural"
	"github.com/linattn/linattn/internal/operand"
	"github.com/linattn/linattn/internal/simd"
	"github.com/linattn/linattn/internal/slots"
)

// A Source has a model's tensors, under their names in the checkpoint. It treats each as a matrix
// whose columns are the last axis, except that a tensor of one axis has one column.
type Source interface {
	// Has reports whether there is a tensor of this name.
	Has(name string) bool

	// Format checks a tensor's shape, and returns the format that Read will give it in.
	Format(name string, shape []int) (simd.Format, error)

	// Read passes a tensor to use in bands of rows, each with the index of its first row. Calls
	// of use may run at once. Read puts the tensor's name in front of an error from use.
	Read(name string, shape []int, use func(first int, band simd.View) error) error
}

// Options say what a [Loader] makes of the weights.
type Options struct {
	Kernels   simd.Set
	Workers   int
	Precision neural.Precision // of the projections, apart from their exact rows

	// Trainable keeps the weights of projections as params, as all other tensors are kept. Otherwise
	// they are packed as they are read, for good.
	Trainable bool

	// Adapter may be nil. Its updates are added to the weights if those are trainable. Otherwise they stay apart,
	// and with TrainsAdapter their factors are params.
	Adapter       Adapter
	TrainsAdapter bool

	// Calibrates promises a call of [Loader.Calibrate], after which rounded weights are more accurate.
	Calibrates bool
}

// Trains reports whether there will be backward passes.
func (opt Options) Trains() bool { return opt.Trainable || opt.TrainsAdapter }

// A Loader gives a block what it owns. After an error its methods read nothing and return useless
// pieces, so that a block can load straight down and ask [Loader.Err] once. It is for one goroutine.
type Loader struct {
	prefix string
	*loading
}

// loading is what a Loader shares with those that are made from it by [Loader.Under].
type loading struct {
	source     Source
	options    Options
	err        error
	inventory  Inventory
	summary    *Summary // of the block that is being loaded
	unbalanced []*Projection
	adapted    map[*Projection][]*update
	carries    []string // their names
}

// An Inventory is all that the blocks have asked a loader for.
type Inventory struct {
	Params []*Param
	Layout slots.Layout

	// HasPositions says that a token's place in its sequence matters, as it does in softmax attention.
	HasPositions bool

	// HasRouterLoss says that a training pass adds a loss which every token counts in.
	HasRouterLoss bool

	derivations []func()
}

// Refresh brings all that the operations derive from the params up to date with their values.
func (inv *Inventory) Refresh() {
	for _, derive := range inv.derivations {
		derive()
	}
}

// NewLoader returns a loader of a source's tensors.
func NewLoader(source Source, opt Options) Loader {
	err := neural.CheckPrecision(opt.Precision)
	shared := &loading{source: source, options: opt, err: err, summary: new(Summary)}
	shared.adapted = map[*Projection][]*update{}
	return Loader{loading: shared}
}

// Under returns a loader that puts a prefix, such as "layers.0.mixer.", before every name.
func (l Loader) Under(prefix string) Loader { return Loader{l.prefix + prefix, l.loading} }

// Err returns the first error.
func (l Loader) Err() error { return l.err }

// Inventory returns what has been asked for.
func (l Loader) Inventory() *Inventory {
	inventory := l.inventory // The loader itself keeps the source alive.
	return &inventory
}

// Has reports whether there is a tensor of this name.
func (l Loader) Has(name string) bool { return l.source.Has(l.prefix + name) }

// HasShape reports whether there is a tensor of this name and shape.
func (l Loader) HasShape(name string, shape ...int) bool {
	if !l.Has(name) {
		return false
	}
	_, err := l.source.Format(l.prefix+name, shape)
	return err == nil
}

// FirstOf returns the first of some names that has a tensor ".weight", or else the first of all.
func (l Loader) FirstOf(names ...string) string {
	found := slices.IndexFunc(names, func(name string) bool { return l.Has(name + ".weight") })
	return names[max(found, 0)]
}

// derive calls a function that computes something from params, now and at each [Inventory.Refresh].
func (l Loader) derive(f func()) {
	if l.err != nil {
		return
	}
	f()
	if l.options.Trainable {
		l.inventory.derivations = append(l.inventory.derivations, f)
	}
}

// format checks a tensor. It must come before any memory is made for the tensor, since a config
// can claim any size.
func (l Loader) format(name string, shape []int) (format simd.Format) {
	if l.err == nil {
		format, l.err = l.source.Format(l.prefix+name, shape)
	}
	return format
}

// read passes a tensor to use as [Source.Read] does, and notes its size in the summary. It refuses a NaN
// or an Inf, which would otherwise be blamed on every request.
func (l Loader) read(name string, shape []int, kind Kind, use func(first int, band simd.View)) {
	if l.err != nil {
		return
	}
	largest := &l.summary.largestElement
	if kind == MatrixKind {
		largest = &l.summary.largestGain
	}
	var mu sync.Mutex // guards largest
	l.err = l.source.Read(l.prefix+name, shape, func(first int, band simd.View) error {
		norm, notFinite := neural.Gauge(l.options.Kernels, band)
		if notFinite != nil {
			return notFiniteError(name, notFinite.Value, first+notFinite.Row)
		}
		use(first, band)

		mu.Lock()
		defer mu.Unlock()
		*largest = max(*largest, norm)
		return nil
	})
}

// A codedSource is a [Source] that may have quantised tensors. Its Read gives their values.
type codedSource interface {
	// Coding returns how a tensor is quantised, which has no bits if it is not.
	Coding(name string) simd.Coding

	// ReadCodes is Read for a quantised matrix as it is stored.
	ReadCodes(name string, shape []int, use func(first int, band *simd.Codes) error) error
}

func (l Loader) coding(name string) (coding simd.Coding) {
	if source, ok := l.source.(codedSource); ok && l.err == nil {
		coding = source.Coding(l.prefix + name)
	}
	return coding
}

// readCodes is [Loader.read] for a quantised matrix.
func (l Loader) readCodes(name string, shape []int, use func(first int, band *simd.Codes)) {
	var mu sync.Mutex // guards the summary
	l.err = l.source.(codedSource).ReadCodes(l.prefix+name, shape, func(first int, band *simd.Codes) error {
		norm := band.LargestNorm()
		if !(norm <= math.MaxFloat64) {
			return fmt.Errorf("has a scale that is not finite in rows %d to %d", first, first+band.Outputs-1)
		}
		use(first, band)

		mu.Lock()
		defer mu.Unlock()
		l.summary.largestGain = max(l.summary.largestGain, norm)
		return nil
	})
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

// param reads a whole tensor. After an error the param has no elements.
func (l Loader) param(name string, kind Kind, shape ...int) *Param {
	param := &Param{Name: l.prefix + name, Shape: shape, Kind: kind}
	l.format(name, shape)
	if l.err != nil {
		return param
	}
	elements := 1
	for _, length := range shape {
		elements *= length
	}
	param.Value = make([]float32, elements)
	l.read(name, shape, kind, func(first int, band simd.View) {
		band.Load(l.options.Kernels, rowsOf(param.Value, band.Cols).RowRange(first, band.Rows), 0)
	})
	l.inventory.Params = append(l.inventory.Params, param)
	return param
}

// stacked reads the tensors that end in a suffix, one for each part of a stack.
func (l Loader) stacked(s Stack, suffix string, kind Kind, trailingAxes ...int) (params stackedParams) {
	for part, partStart := range s.parts() {
		param := l.param(part.name+suffix, kind, append([]int{part.rows()}, trailingAxes...)...)
		if l.err != nil {
			return nil
		}
		for r := range part.runs(0, part.rows()) {
			r.to += partStart
			params = append(params, paramRun{run: r, param: param})
		}
	}
	return params
}

// bias reads the bias of a stack, which is empty if it has none.
func (l Loader) bias(s Stack) stackedParams {
	if !s.Bias {
		return nil
	}
	return l.stacked(s, ".bias", VectorKind)
}

// mostStateFloats bounds the states of one request at 2 GB. Those of the largest published models take 0.9 GB.
const mostStateFloats = 1<<29 - 1

// state adds a tensor to every request's slot, and returns its index there.
func (l Loader) state(name string, shape ...int) int {
	layout := &l.inventory.Layout
	floats := 1.0
	for _, length := range shape {
		floats *= float64(length)
	}
	if l.err == nil && floats+float64(layout.StateBytes()/4) > mostStateFloats {
		l.err = fmt.Errorf("%s has states of shape %v, and with those a request would take over 2 GB", l.prefix, shape)
	}
	l.summary.NeedsEveryToken = true
	layout.States = append(layout.States, slots.State{Name: name, Shape: shape})
	return len(layout.States) - 1
}
