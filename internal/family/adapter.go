package family

import (
	"fmt"
	"strings"

	"github.com/linattn/linattn/internal/checkpoint"
	"github.com/linattn/linattn/internal/peft"
)

// modules say how an adapter names a family's projections. The zero value gives them their tensors' names.
type modules struct {
	// renames are pairs of a part of a tensor's name, and what transformers has in its place in the module's name.
	renames []string

	// spared is a module that a new adapter leaves out unless it is asked for.
	spared string
}

// mambaOutput is a module that PEFT refuses to adapt in some families, since their fused kernel would pass it by.
const mambaOutput = "out_proj"

// naming returns the names in a checkpoint that has some prefix before "layers.0.".
func (m modules) naming(prefix string) peft.Naming {
	return peft.Naming{Prefix: prefix, Renamer: strings.NewReplacer(m.renames...), Spared: m.spared}
}

// Naming returns how an adapter names the checkpoint's projections.
func (c *Checkpoint) Naming() peft.Naming { return c.config.family.modules.naming(c.Settings.Prefix) }

// Read opens a whole model as [checkpoint.Load] does, and returns what read makes of it. The checkpoint has the
// adapter in adapterDir, or if that is "" any that lies beside its weights.
func Read[T any](dir, adapterDir string, read func(*Checkpoint) (T, error)) (T, error) {
	var none T
	return checkpoint.Load(dir, func(source *checkpoint.Source) (T, error) {
		c, err := open(source)
		if err != nil {
			return none, err
		}
		readAdapted := func(adapter *checkpoint.Source) (T, error) {
			if source.HasAdapter() && !source.IsSameFolder(adapter) {
				return none, fmt.Errorf("%s has an adapter beside its weights, and only one can be applied; "+
					"merge that one first, or move its files away", dir)
			}
			c.AdapterSource = adapter
			c.Adapter, err = peft.Open(adapter, c.Naming())
			if err != nil {
				return none, err
			}
			return read(c)
		}
		if adapterDir == "" {
			return readAdapted(source)
		}
		return checkpoint.LoadAdapter(adapterDir, readAdapted)
	})
}
