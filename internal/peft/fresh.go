package peft

import (
	"encoding/json"
	"fmt"
	"hash/fnv"
	"math"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"

	"github.com/linattn/linattn/internal/checkpoint"
	"github.com/linattn/linattn/internal/graph"
	"github.com/linattn/linattn/internal/operand"
)

// Settings are those of a new adapter.
type Settings struct {
	Rank  int
	Alpha float64
	Seed  uint64

	// Targets are the ends of modules' names. With none, all the large projections of the layers are adapted.
	Targets []string

	// Base is the path or the hub id of the model.
	Base string
}

// fresh is the origin of a new adapter.
type fresh struct {
	Settings
	naming Naming

	// offered has the name of each target that the model has asked about, in transformers.
	offered []string
}

// New returns an adapter that does not change the model yet. It starts as in PEFT: A is uniform, and B is 0.
func New(s Settings, naming Naming) (*Adapter, error) {
	if s.Rank < 1 || s.Rank > mostRank {
		return nil, fmt.Errorf("%w: the rank is %d, want 1 to %d", operand.ErrOption, s.Rank, mostRank)
	}
	if !(s.Alpha > 0 && s.Alpha <= math.MaxFloat32) {
		return nil, fmt.Errorf("%w: α is %v, want a finite number above 0", operand.ErrOption, s.Alpha)
	}
	return &Adapter{origin: &fresh{Settings: s, naming: naming}}, nil
}

// oneExpert matches the projections of a single expert, which transformers has no module for.
var oneExpert = regexp.MustCompile(`\.experts\.\d+\.`)

func (f *fresh) factors(t graph.Target) (*graph.LowRank, error) {
	if f.naming.inLayers(t.Name) == "" || oneExpert.MatchString(t.Name) {
		return nil, nil
	}
	name := f.naming.Renamer.Replace(t.Name)
	f.offered = append(f.offered, name)
	isDefault := len(f.Targets) == 0 && t.IsLarge && !matchesEnd(name, f.naming.Spared)
	if !isDefault && !f.isTarget(name) {
		return nil, nil
	}
	factors := newFactors(wrapper+holderOf(name, t, f.isTarget), t, f.Rank, f.Alpha/float64(f.Rank))

	// Each name has a stream of its own, so that a factor does not depend on which others there are.
	stream := fnv.New64a()
	stream.Write([]byte(withinModel(name)))
	r := rand.New(rand.NewPCG(f.Seed, stream.Sum64()))
	for i := range factors.A.Value {
		factors.A.Value[i] = float32((2*r.Float64() - 1) / math.Sqrt(float64(t.Cols)))
	}
	return factors, nil
}

func (f *fresh) isTarget(name string) bool { return matchesEnd(name, f.Targets...) }

func (f *fresh) CheckUsed(func(string) bool) error {
	for _, target := range f.Targets {
		if !slices.ContainsFunc(f.offered, func(name string) bool { return matchesEnd(name, target) }) {
			return fmt.Errorf("%w: the target %q is no projection in the model's layers, want the end of one of %v",
				operand.ErrOption, target, f.choices())
		}
	}
	return nil
}

// choices returns the names that targets have within their layers.
func (f *fresh) choices() (names []string) {
	for _, name := range f.offered {
		names = append(names, strings.SplitN(withinModel(name), ".", 3)[2])
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func (*fresh) CheckTrainable() error { return nil }

// saving lists each target by its whole name, as the tensors have it. PEFT then refuses a class of the model that has
// other names. With a shorter name it would find the modules there, only warn that they have no tensors, and apply nothing.
func (f *fresh) saving(updates []update) checkpoint.AdapterSaving {
	modules := []string{}
	var parameters []string
	for _, u := range updates {
		name := f.naming.Renamer.Replace(u.target.Name)
		isRouter := matchesEnd(name, "gate", "router") // which is no torch.nn.Linear
		switch {
		case u.target.Experts > 0:
			parameters = append(parameters, name)
		case isRouter:
			parameters = append(parameters, name+".weight")
		default:
			modules = append(modules, name)
		}
	}
	text, _ := json.MarshalIndent(map[string]any{ // Strings and finite numbers cannot fail.
		"peft_type":               "LORA",
		"task_type":               "CAUSAL_LM",
		"base_model_name_or_path": f.Base,
		"r":                       f.Rank,
		"lora_alpha":              f.Alpha,
		"lora_dropout":            0,
		"bias":                    "none",
		"target_modules":          modules,
		"target_parameters":       parameters,
	}, "", "  ")
	return checkpoint.AdapterSaving{ConfigText: append(text, '\n')}
}
