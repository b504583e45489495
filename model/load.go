package model

import (
	"github.com/linattn/linattn/internal/family"
	"github.com/linattn/linattn/internal/graph"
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
	// router's scores are always multiplied in float32. With Int8 and Int4, loading also runs a short prompt,
	// to see how the weights are best rounded. Keys and values take 16 bits unless it is Float32.
	Precision nn.Precision

	// Adapter is a folder with a LoRA adapter in PEFT's format, or "" for any that lies beside the weights.
	// It is multiplied in float32, whatever the precision.
	Adapter string

	// Workers is the most goroutines that loading, and each later call, may use. 0 means GOMAXPROCS.
	Workers int

	// Progress is told how many bytes of the weights have been loaded, unless it is nil.
	Progress Progress
}

// A Progress is told how much of some work is done. Its calls never overlap, and in the last of
// them done is total, unless the work fails.
type Progress func(done, total int64)

// Load reads a model from a folder that transformers saved: config.json, and one safetensors
// file or shards, in bfloat16, float16 or float32. In place of a folder, dir may be a GGUF file or one of its parts.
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
	loaded, err := family.Read(dir, opt.Adapter, func(folder *family.Checkpoint) (*family.Model, error) {
		packing := graph.Options{Kernels: kernels, Workers: opt.Workers, Precision: opt.Precision}
		return folder.Load(family.Options{Options: packing, Progress: opt.Progress})
	})
	if err != nil {
		return nil, err
	}
	options := rule.Options{Workers: opt.Workers, Kernels: kernels}
	return &Model{loaded: loaded, options: options, batchTokens: batchTokens}, nil
}
