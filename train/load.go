package train

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/linattn/linattn/internal/checkpoint"
	"github.com/linattn/linattn/internal/checkpoint/safetensors"
	"github.com/linattn/linattn/internal/family"
	"github.com/linattn/linattn/internal/graph"
	"github.com/linattn/linattn/internal/operand"
	"github.com/linattn/linattn/internal/rule"
	"github.com/linattn/linattn/internal/simd"
	"github.com/linattn/linattn/nn"
	"github.com/linattn/linattn/tensor"
)

// Options are the settings of [Load], [New] and the functions for adapters. The zero value is ready.
type Options struct {
	_ struct{}

	// Workers is the most goroutines that a call may use. 0 means GOMAXPROCS.
	Workers int

	// Recompute keeps only the input of each block, and runs the block again in the backward pass.
	// That is a third more work for the same bits, in far less memory.
	Recompute bool

	// KeepActivations is the opposite. Without either, a whole model keeps them and an adapter recomputes,
	// since they would take more memory than its packed base.
	KeepActivations bool

	// PassTokens bounds the memory of a batch. Its examples run together up to so many tokens, and a longer
	// one runs alone. It changes a gradient only by rounding. 0 means 512.
	PassTokens int

	// Precision is that of an adapter's frozen base, as in package model. Float32 keeps the weights as they are
	// stored. A whole model is trained only in Float32.
	Precision nn.Precision
}

func (opt Options) check() error {
	if opt.PassTokens < 0 {
		return fmt.Errorf("%w: PassTokens is %d, want 0 or more", operand.ErrOption, opt.PassTokens)
	}
	if opt.Recompute && opt.KeepActivations {
		return fmt.Errorf("%w: Recompute and KeepActivations are both set, want at most one", operand.ErrOption)
	}
	return operand.CheckWorkers(opt.Workers)
}

// trainable returns how a whole model is loaded.
func (opt Options) trainable(kernels simd.Set) (graph.Options, error) {
	if opt.Precision != nn.Float32 {
		return graph.Options{}, fmt.Errorf("%w: the precision is %v, want float32 unless only an adapter is trained",
			operand.ErrOption, opt.Precision)
	}
	return graph.Options{Kernels: kernels, Workers: opt.Workers, Trainable: true}, opt.check()
}

// Load reads a model from a folder that transformers saved, as model.Load does, and widens its
// weights to float32. An adapter beside the weights is merged into them. It needs nothing from the folder afterwards.
func Load(dir string, opt Options) (*Model, error) {
	m, err := load(dir, opt, simd.Fastest())
	return m, named(err)
}

func load(dir string, opt Options, kernels simd.Set) (*Model, error) {
	return family.Read(dir, "", func(folder *family.Checkpoint) (*Model, error) {
		return loadWhole(folder, opt, kernels)
	})
}

func loadWhole(folder *family.Checkpoint, opt Options, kernels simd.Set) (*Model, error) {
	trainable, err := opt.trainable(kernels)
	if err != nil {
		return nil, err
	}
	loaded, err := folder.Load(family.Options{Options: trainable})
	if err != nil {
		return nil, err
	}
	storedShape := func(weight *graph.Param) []int {
		if !folder.Tensors.Has(weight.Name) {
			return weight.Shape // It is a row of a tensor that older checkpoints have.
		}
		entry, _ := folder.Tensors.Entry(weight.Name) // It has just been read.
		return entry.Shape
	}
	m := newModel(loaded, opt, kernels)
	if err := m.setParameters(loaded.Params, storedShape); err != nil {
		return nil, err
	}
	if err := cmp.Or(m.extras.readFiles(folder.Source), m.extras.readTensors(folder)); err != nil {
		return nil, err
	}
	if folder.Adapter != nil {
		return m, m.extras.files.Merge(folder.AdapterSource)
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
	trainable, err := opt.trainable(simd.Fastest())
	if err != nil {
		return nil, err
	}
	loaded, err := family.New(source, seed, trainable)
	if err != nil {
		return nil, err
	}
	m := newModel(loaded, opt, simd.Fastest())
	m.extras.roundMatrices(loaded)
	return m, cmp.Or(m.setParameters(loaded.Params, shapeInMemory), m.extras.readFiles(source))
}

// newModel returns a model that has no parameters yet.
func newModel(loaded *family.Model, opt Options, set simd.Set) *Model {
	m := &Model{loaded: loaded, memory: graph.Keep, options: rule.Options{Workers: opt.Workers, Kernels: set}}
	if opt.Recompute {
		m.memory = graph.Recompute
	}
	m.passTokens = cmp.Or(opt.PassTokens, defaultPassTokens)
	m.extras.tensors = entries{}
	m.extras.types = map[string]safetensors.Type{}
	for name, table := range loaded.Tables {
		m.extras.tensors[name] = safetensors.FromTensor(table)
	}
	return m
}

func shapeInMemory(weight *graph.Param) []int { return weight.Shape }

// setParameters makes some weights the model's parameters, all of them trained, given the shape that each is saved in.
func (m *Model) setParameters(weights []*graph.Param, shapeOf func(*graph.Param) []int) error {
	for _, weight := range weights {
		value, err := tensor.FromSlice(weight.Value, shapeOf(weight)...)
		if err != nil {
			return err
		}
		if weight.Kind == graph.ConstantKind {
			m.extras.tensors[weight.Name] = safetensors.FromTensor(value)
			continue
		}
		public := Parameter{Name: weight.Name, Value: value}
		m.parameters = append(m.parameters, &parameter{Parameter: public, weight: weight})
	}
	slices.SortFunc(m.parameters, func(a, b *parameter) int { return strings.Compare(a.Name, b.Name) })
	m.Freeze(nil)
	return nil
}

// checkValues returns an error that names a parameter whose value is not finite, if there is one.
func (m *Model) checkValues() error {
	if _, faulty := m.norm(m.parameters, chunk.value); faulty != nil {
		return fmt.Errorf("%s has a NaN or an Inf, want finite numbers", faulty.Name)
	}
	return nil
}
