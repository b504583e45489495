package train

import (
	"cmp"
	"fmt"
	"hash/fnv"
	"math"
	"math/rand/v2"

	"github.com/linattn/linattn/internal/block"
	"github.com/linattn/linattn/internal/block/family"
	"github.com/linattn/linattn/internal/checkpoint"
	"github.com/linattn/linattn/internal/operand"
	"github.com/linattn/linattn/internal/rule"
	"github.com/linattn/linattn/internal/simd"
	"github.com/linattn/linattn/tensor"
)

// Options are the settings of [Load] and [New]. The zero value is ready.
type Options struct {
	_ struct{}

	// Workers is the most goroutines that a call may use. 0 means GOMAXPROCS.
	Workers int

	// Recompute keeps only the input of each block, and runs the block again in the backward pass.
	// That is a third more work for the same bits, in far less memory.
	Recompute bool
}

// Load reads a model from a folder that transformers saved, as model.Load does, and widens its
// weights to float32. It needs nothing from the folder afterwards.
func Load(dir string, opt Options) (*Model, error) {
	m, err := load(dir, opt, simd.Fastest())
	return m, named(err)
}

func load(dir string, opt Options, kernels simd.Set) (*Model, error) {
	return checkpoint.Load(dir, func(source *checkpoint.Source) (*Model, error) {
		return loadFrom(source, opt, kernels)
	})
}

func loadFrom(source *checkpoint.Source, opt Options, kernels simd.Set) (*Model, error) {
	folder, err := family.Open(source)
	if err != nil {
		return nil, err
	}
	padding, err := folder.ReadTraining(folder.Settings)
	if err != nil {
		return nil, err
	}
	weights := folder.Files.Weights("")
	weights.Workers = opt.Workers
	read := func(name string, shape []int) (*tensor.Tensor[float32], error) {
		_, err := weights.Format(name, shape)
		entry, entryErr := folder.Files.Entry(name)
		if err := cmp.Or(err, entryErr); err != nil {
			return nil, err
		}
		value := tensor.New[float32](entry.Shape...)
		return value, weights.Read(name, shape, func(first int, rows simd.View) error {
			rows.Load(kernels, simd.MatOf(value.Data()[first*rows.Cols:], rows.Rows, rows.Cols, rows.Cols), 0)
			return nil
		})
	}

	m, err := newModel(folder.Settings, padding, read, opt, kernels)
	if err != nil {
		return nil, err
	}
	if err := cmp.Or(weights.CheckUsed(folder.IsSkipped), m.checkValues(), m.extras.readFiles(source)); err != nil {
		return nil, err
	}
	if err := m.extras.readTensors(folder); err != nil {
		return nil, err
	}
	return m, nil
}

// New returns an untrained model for the config.json in a folder. Its weights are drawn from the
// distributions that transformers uses, and are the same for the same seed. Any weights in the
// folder are left unread, and any tokenizer there goes with the model to [Model.Save].
func New(dir string, seed uint64, opt Options) (*Model, error) {
	m, err := checkpoint.Load(dir, func(source *checkpoint.Source) (*Model, error) {
		return untrained(source, seed, opt)
	})
	return m, named(err)
}

func untrained(source *checkpoint.Source, seed uint64, opt Options) (*Model, error) {
	config, err := family.ReadFolder(source)
	if err != nil {
		return nil, err
	}
	settings, err := config.Untrained()
	if err != nil {
		return nil, err
	}
	padding, paddingErr := config.ReadTraining(settings)
	distributionOf, err := config.ReadStart(settings)
	if err := cmp.Or(paddingErr, err); err != nil {
		return nil, err
	}
	start := func(name string, shape []int) (*tensor.Tensor[float32], error) {
		value, err := draw(distributionOf(name), seed, name, shape)
		if err == nil && name == settings.Embedding+".weight" && padding != block.NoPadding {
			clear(value.Slice(0, padding, padding+1).Data())
		}
		return value, err
	}

	m, err := newModel(settings, padding, start, opt, simd.Fastest())
	if err != nil {
		return nil, err
	}
	if err := m.extras.readFiles(source); err != nil {
		return nil, err
	}
	return m, nil
}

// draw returns a random tensor. Each name has a stream of its own, so that a tensor does not
// depend on which others the model has.
func draw(d family.Distribution, seed uint64, name string, shape []int) (*tensor.Tensor[float32], error) {
	const mostElements = min(1<<32, math.MaxInt/4)
	elements := 1.0
	for _, length := range shape {
		elements *= float64(length)
	}
	if elements > mostElements {
		return nil, fmt.Errorf("the config gives %s the shape %v, which is too large", name, shape)
	}

	stream := fnv.New64a()
	stream.Write([]byte(name))
	r := rand.New(rand.NewPCG(seed, stream.Sum64()))
	value := tensor.New[float32](shape...)
	data := value.Data()
	for i := range data {
		data[i] = float32(d(r, i, shape))
	}
	return value, nil
}

// A supplier returns the first value of a parameter, in the shape that it is saved in.
type supplier func(name string, shape []int) (*tensor.Tensor[float32], error)

func newModel(s *block.ModelSettings, padding int, supply supplier, opt Options, set simd.Set) (*Model, error) {
	if err := operand.CheckWorkers(opt.Workers); err != nil {
		return nil, err
	}
	m := &Model{
		vocabulary: s.Vocabulary,
		memory:     block.Keep,
		options:    rule.Options{Workers: opt.Workers, Kernels: set},
	}
	if opt.Recompute {
		m.memory = block.Recompute
	}

	values := map[string]*tensor.Tensor[float32]{}
	keep := func(name string, shape []int) ([]float32, error) {
		value, err := supply(name, shape)
		if err != nil {
			return nil, err
		}
		values[name] = value
		return value.Data(), nil
	}
	var err error
	m.trainer, err = block.NewTrainer(s, keep, padding, m.options)
	if err != nil {
		return nil, err
	}
	for _, w := range m.trainer.Weights() {
		public := Parameter{Name: w.Name, Value: values[w.Name]}
		m.parameters = append(m.parameters, &parameter{Parameter: public, weight: w})
	}
	m.Freeze(nil)
	return m, nil
}

// checkValues returns an error that names a parameter whose value is not finite, if there is one.
func (m *Model) checkValues() error {
	if _, faulty := m.norm(m.parameters, chunk.value); faulty != nil {
		return fmt.Errorf("%s has a NaN or an Inf, want finite numbers", faulty.Name)
	}
	return nil
}
