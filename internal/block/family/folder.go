package family

import (
	"fmt"
	"slices"
	"strings"

	"github.com/linattn/linattn/internal/block"
	"github.com/linattn/linattn/internal/checkpoint"
)

// ReadFolder reads the config of a folder that transformers saved.
func ReadFolder(source *checkpoint.Source) (*Model, error) {
	config, err := source.Config()
	if err != nil {
		return nil, err
	}
	return Read(config)
}

// A Checkpoint is a whole model in a folder, whose weights have not been read yet.
type Checkpoint struct {
	*Model
	Files    *checkpoint.Tensors
	Settings *block.ModelSettings
}

// Open reads the config of a whole model, and lists its tensors.
func Open(source *checkpoint.Source) (*Checkpoint, error) {
	m, err := ReadFolder(source)
	if err != nil {
		return nil, err
	}
	if err := m.CheckWhole(); err != nil {
		return nil, err
	}
	files, err := source.Tensors()
	if err != nil {
		return nil, err
	}
	prefix, err := m.findModelPrefix(files)
	if err != nil {
		return nil, err
	}
	settings, err := m.Whole(files, prefix)
	if err != nil {
		return nil, err
	}
	c := &Checkpoint{Model: m, Files: files, Settings: settings}
	return c, c.refuseMLX()
}

func (m *Model) findModelPrefix(files *checkpoint.Tensors) (string, error) {
	if index := slices.Index(m.LayerTypes, Linear); index >= 0 {
		return m.FindPrefix(files, index)
	}
	return files.FindPrefix("layers.0.", "input_layernorm.weight")
}

// refuseMLX refuses a model that MLX has converted, if its norms add 1 to their weights. MLX has
// added the 1 already. Only the order of a convolution's axes gives that away.
func (c *Checkpoint) refuseMLX() error {
	if c.Settings.Norms.Offset == 0 {
		return nil
	}
	for _, name := range c.Files.Names() {
		if !strings.HasSuffix(name, ".conv1d.weight") || c.IsSkipped(name) {
			continue
		}
		entry, err := c.Files.Entry(name)
		if err != nil {
			return err
		}
		if shape := entry.Shape; len(shape) == 3 && shape[1] > 1 && shape[2] == 1 {
			return c.Files.Errorf(name, "has shape %v, as MLX converts it. MLX also changes the norms' weights, "+
				"so use the model that it was converted from", shape)
		}
	}
	return nil
}

// skippedParts are the parts of a tensor's name which show that the logits of a text do not depend on it:
// the vision tower, the layers for multi-token prediction, and a table that older code saved.
var skippedParts = []string{"visual", "vision_tower", "mtp", "inv_freq"}

// IsSkipped reports whether a tensor can be left unread.
func (c *Checkpoint) IsSkipped(name string) bool {
	isSkipped := func(part string) bool { return slices.Contains(skippedParts, part) }
	tied := c.Settings.Head == c.Settings.Embedding
	isCopyOfEmbedding := tied && strings.HasSuffix("."+name, ".lm_head.weight") && name != c.Settings.Head+".weight"
	return isCopyOfEmbedding || slices.ContainsFunc(strings.Split(name, "."), isSkipped)
}

// Describe returns the settings as a line of text, for the identity of saved slots. It leaves out
// the keys that a user may well change, and that no state depends on.
func (c *Checkpoint) Describe() string {
	keys := c.Config.Canonical(
		"_name_or_path", "architectures", "transformers_version", "dtype", "torch_dtype", "use_cache",
		"bos_token_id", "eos_token_id", "pad_token_id", "max_position_embeddings",
	)
	return fmt.Sprint(c.Type, " ", keys)
}
