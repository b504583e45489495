package peft

import (
	"cmp"
	"fmt"
	"math"
	"strings"

	"github.com/linattn/linattn/internal/checkpoint"
	"github.com/linattn/linattn/internal/graph"
	"github.com/linattn/linattn/internal/neural"
	"github.com/linattn/linattn/internal/simd"
)

// stored is the origin of an adapter that has been saved.
type stored struct {
	*checkpoint.Adapter
	config  *config
	naming  Naming
	weights *checkpoint.Weights

	// modules has what comes before the ending in the tensors' names, by their module's name from "layers." on.
	modules map[string]string
	used    map[string]bool // by the name of a tensor
}

// Open returns the adapter in a source, or nil if that has none. Its tensors are read as the model asks for them.
func Open(source *checkpoint.Source, naming Naming) (*Adapter, error) {
	if !source.HasAdapter() {
		return nil, nil
	}
	files, err := source.Adapter()
	if err != nil {
		return nil, err
	}
	c, err := readConfig(files.Config)
	if err != nil {
		return nil, err
	}
	if len(files.Tensors.Names()) == 0 {
		return nil, fmt.Errorf("the adapter in %s has no tensors", source.Path())
	}
	s := &stored{Adapter: files, config: c, naming: naming, weights: files.Tensors.Weights("")}
	s.modules, s.used = map[string]string{}, map[string]bool{}
	for _, name := range files.Tensors.Names() {
		module, isA := strings.CutSuffix(name, endingOfA)
		if inLayers := naming.inLayers(strings.TrimPrefix(module, wrapper)); isA && inLayers != "" {
			s.modules[inLayers] = module
		}
	}
	return &Adapter{origin: s}, nil
}

func (s *stored) factors(t graph.Target) (*graph.LowRank, error) {
	module, key, err := s.find(t)
	if module == "" || err != nil {
		return nil, err
	}
	rank, scale := s.config.rankAndScale(key)
	if err := s.config.Err(); err != nil {
		return nil, err
	}

	// The shapes are checked before any memory is made, since a config can claim any rank.
	ranks := rank * max(t.Experts, 1)
	_, errOfA := s.weights.Format(module+endingOfA, []int{ranks, t.Cols})
	_, errOfB := s.weights.Format(module+endingOfB, []int{t.Rows, ranks})
	if err := cmp.Or(errOfA, errOfB); err != nil {
		return nil, fmt.Errorf("the adapter does not fit the model: %w", err)
	}
	factors := newFactors(module, t, rank, scale)
	if math.IsInf(float64(factors.Scale), 0) {
		s.config.Refuse("lora_alpha", "and the α of %s is too large for float32", key)
	}
	return factors, cmp.Or(s.config.Err(), s.read(factors.A), s.read(factors.B))
}

// find returns the module that has a target's factors, or "". It also returns the name by which the config knows them.
func (s *stored) find(t graph.Target) (module, key string, err error) {
	name := s.naming.inLayers(t.Name)
	if t.Experts > 0 {
		module, key = s.findExperts(name, t)
		return module, key, nil
	}
	module = s.modules[name]
	key = strings.TrimPrefix(module, wrapper)
	switch {
	case module == "":
		return "", "", nil
	case s.config.targetsParameter(key + ".weight"):
		return module, key + ".weight", nil
	case s.config.targetsModule(key):
		return module, key, nil
	}
	untargeted := s.Tensors.Errorf(module+endingOfA, "is left out by target_modules, exclude_modules or "+
		"layers_to_transform in the adapter's config, so PEFT would not apply it")
	return "", "", cmp.Or(s.config.Err(), untargeted)
}

func (s *stored) findExperts(name string, t graph.Target) (module, key string) {
	dot := strings.LastIndexByte(name, '.')
	experts, found := s.modules[name[:dot]]
	key = strings.TrimPrefix(experts, wrapper) + name[dot:]
	if !found || !s.config.targetsParameter(key) {
		return "", ""
	}
	return holderOf(experts+name[dot:], t, func(last string) bool {
		return s.config.targetsParameter(strings.TrimPrefix(last, wrapper))
	}), key
}

func (s *stored) read(p *graph.Param) error {
	s.used[p.Name] = true
	set, cols := simd.Fastest(), p.Shape[1]
	values := simd.MatOf(p.Value, p.Shape[0], cols, cols)
	return s.weights.Read(p.Name, p.Shape, func(first int, band simd.View) error {
		if _, notFinite := neural.Gauge(set, band); notFinite != nil {
			return fmt.Errorf("has %v in row %d, want finite numbers", notFinite.Value, first+notFinite.Row)
		}
		band.Load(set, values.RowRange(first, band.Rows), 0)
		return nil
	})
}

func (s *stored) CheckUsed(harmless func(name string) bool) error {
	for _, name := range s.Tensors.Names() {
		if !s.used[name] && !harmless(name) {
			return s.Tensors.Errorf(name, "cannot be applied, and leaving it out could change the result. Only lora_A "+
				"and lora_B of the projections in this model's layers are supported: check that the adapter was made "+
				"for this model, or merge it with PEFT")
		}
	}
	return nil
}

func (s *stored) CheckTrainable() error {
	if s.config.Float("lora_dropout", 0) != 0 {
		s.config.Refuse("lora_dropout", "want 0: training here has no dropout")
	}
	if s.config.Is("init_lora_weights", "mica") {
		s.config.Refuse("init_lora_weights", "which freezes B; make it true to train both factors")
	}
	return s.config.Err()
}

func (s *stored) saving([]update) checkpoint.AdapterSaving { return s.AdapterSaving }
