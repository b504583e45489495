package family

import (
	"fmt"

	"github.com/linattn/linattn/tensor"
)

// Tables are tensors that follow from the config, by name. No block reads them, but the reference saves
// them, and uses what it loads.
type Tables = map[string]*tensor.Tensor[float32]

// tables returns those of all the mixers, under their whole names.
func (c *Checkpoint) tables() Tables {
	mixers, all := c.config.family.mixers, Tables{}
	if mixers == nil || mixers.tables == nil {
		return all
	}
	for index, layerType := range c.config.layerTypes {
		if layerType != linear {
			continue
		}
		for name, table := range mixers.tables(c.config, index) {
			all[fmt.Sprintf("%slayers.%d.%s%s", c.Settings.Prefix, index, mixers.name, name)] = table
		}
	}
	return all
}
