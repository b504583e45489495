package train

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/linattn/linattn/internal/family"
	"github.com/linattn/linattn/internal/graph"
	"github.com/linattn/linattn/internal/peft"
	"github.com/linattn/linattn/internal/simd"
)

// AdapterOptions are the settings of [NewAdapter]. The zero value is ready.
type AdapterOptions struct {
	_ struct{}

	// An adapter adds Alpha/Rank·B·A to a weight, where A has Rank rows. 0 means a Rank of 16, or an Alpha of
	// twice the rank.
	Rank  int
	Alpha float64

	// Targets are the ends of the names of the projections to adapt, such as "q_proj" or "experts.down_proj". With
	// none, they are all the large projections in the layers, apart from those of routed experts.
	Targets []string

	// Seed decides how A starts. B starts at 0.
	Seed uint64

	// BaseName is the name that the saved adapter gives its base, such as a hub id. "" means the path of the base.
	BaseName string
}

const defaultRank = 16

// NewAdapter returns a model whose only parameters are those of a new LoRA adapter. The base, which is a folder or a
// GGUF file, is frozen and stays packed as in package model. Training then takes little more memory than running the
// model. [Model.Save] writes the adapter alone.
func NewAdapter(base string, adapter AdapterOptions, opt Options) (*Model, error) {
	rank := cmp.Or(adapter.Rank, defaultRank)
	settings := peft.Settings{
		Rank:    rank,
		Alpha:   cmp.Or(adapter.Alpha, 2*float64(rank)),
		Seed:    adapter.Seed,
		Targets: adapter.Targets,
		Base:    cmp.Or(adapter.BaseName, base),
	}
	m, err := family.Read(base, "", func(folder *family.Checkpoint) (m *Model, err error) {
		if folder.Adapter != nil {
			return nil, fmt.Errorf("%s has an adapter beside its weights already; merge that one first, "+
				"or move its files away", base)
		}
		folder.Adapter, err = peft.New(settings, folder.Naming())
		if err != nil {
			return nil, err
		}
		return loadAdapted(folder, opt)
	})
	return m, named(err)
}

// LoadAdapter is [NewAdapter] for going on with an adapter that [Model.Save] or PEFT has written. It needs nothing
// from either folder afterwards.
func LoadAdapter(base, adapterDir string, opt Options) (*Model, error) {
	if adapterDir == "" {
		return nil, named(errNoAdapter)
	}
	m, err := family.Read(base, adapterDir, func(folder *family.Checkpoint) (*Model, error) {
		return loadAdapted(folder, opt)
	})
	return m, named(err)
}

// Merge is [Load] with an adapter added to the weights, which [Model.Save] then writes as one whole model. If the
// adapter's folder has a tokenizer.json, the model gets that tokenizer.
func Merge(base, adapterDir string, opt Options) (*Model, error) {
	if adapterDir == "" {
		return nil, named(errNoAdapter)
	}
	m, err := family.Read(base, adapterDir, func(folder *family.Checkpoint) (*Model, error) {
		return loadWhole(folder, opt, simd.Fastest())
	})
	return m, named(err)
}

var errNoAdapter = errors.New("the name of the adapter's folder is empty")

func loadAdapted(folder *family.Checkpoint, opt Options) (*Model, error) {
	if err := cmp.Or(opt.check(), folder.Adapter.CheckTrainable()); err != nil {
		return nil, err
	}
	set := simd.Fastest()
	packing := graph.Options{Kernels: set, Workers: opt.Workers, Precision: opt.Precision, TrainsAdapter: true}
	loaded, err := folder.Load(family.Options{Options: packing})
	if err != nil {
		return nil, err
	}
	opt.Recompute = !opt.KeepActivations
	m := newModel(loaded, opt, set)
	m.adapter = folder.Adapter
	return m, m.setParameters(m.adapter.Params(), shapeInMemory)
}

func (m *Model) isAdapter() bool { return m.adapter != nil }
