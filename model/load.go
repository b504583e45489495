package model

import (
	"cmp"

	"github.com/linattn/linattn/internal/block"
	"github.com/linattn/linattn/internal/block/family"
	"github.com/linattn/linattn/internal/checkpoint"
	"github.com/linattn/linattn/internal/neural"
	"github.com/linattn/linattn/internal/operand"
	"github.com/linattn/linattn/internal/rule"
	"github.com/linattn/linattn/internal/simd"
	"github.com/linattn/linattn/internal/work"
	"github.com/linattn/linattn/nn"
)

// Options are the settings of [Load]. The zero value is ready.
type Options struct {
	_ struct{}

	// Precision says how the projections multiply. The few rows that make gates, β, Δ and a
	// router's scores are always multiplied in float32.
	Precision nn.Precision

	// Workers is the most goroutines that loading, and each later call, may use. 0 means GOMAXPROCS.
	Workers int

	// Progress is told how many bytes of the weights have been loaded, unless it is nil.
	Progress Progress
}

// A Progress is told how much of some work is done. Its calls never overlap, and in the last of
// them done is total, unless the work fails.
type Progress func(done, total int64)

// Load reads a model from a folder that transformers saved: config.json, and one safetensors
// file or shards, in bfloat16, float16 or float32.
//
// A setting that is not supported is an error, and so is a tensor that goes unused or is not finite.
func Load(dir string, opt Options) (*Model, error) {
	m, err := load(dir, opt, simd.Fastest())
	return m, named(err)
}

func load(dir string, opt Options, kernels simd.Set) (*Model, error) {
	if err := operand.CheckWorkers(opt.Workers); err != nil {
		return nil, err
	}
	work.Hold()
	defer work.Release()
	return checkpoint.Load(dir, func(source *checkpoint.Source) (*Model, error) {
		return loadFrom(source, opt, kernels)
	})
}

func loadFrom(source *checkpoint.Source, opt Options, kernels simd.Set) (*Model, error) {
	folder, err := family.Open(source)
	if err != nil {
		return nil, err
	}
	weights := folder.Files.Weights("")
	weights.Workers = opt.Workers
	if opt.Progress != nil {
		var done int64
		total := bytesToRead(folder)
		weights.Progress = func(bytes int) {
			done += int64(bytes)
			opt.Progress(done, total)
		}
	}

	loader := block.NewLoader(weights, kernels)
	loader.SetPrecision(neural.Precision(opt.Precision))
	blocks := folder.Settings.Load(loader)
	if err := cmp.Or(loader.Err(), weights.CheckUsed(folder.IsSkipped)); err != nil {
		return nil, err
	}
	return &Model{
		blocks:      blocks,
		settings:    *folder.Settings,
		identity:    weights.Identity(folder.Describe()),
		options:     rule.Options{Workers: opt.Workers, Kernels: kernels},
		batchTokens: batchTokens,
	}, nil
}

// bytesToRead returns the size of the tensors that a model uses.
func bytesToRead(folder *family.Checkpoint) (total int64) {
	for _, name := range folder.Files.Names() {
		if folder.IsSkipped(name) {
			continue
		}
		// Loading will report a tensor that cannot be found.
		if entry, err := folder.Files.Entry(name); err == nil {
			total += entry.Bytes().Size()
		}
	}
	return total
}
