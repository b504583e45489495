package family

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/linattn/linattn/internal/block"
	"github.com/linattn/linattn/internal/checkpoint"
	"github.com/linattn/linattn/internal/graph"
	"github.com/linattn/linattn/internal/peft"
)

// Options say how weights are loaded.
type Options struct {
	graph.Options

	// Progress is told how many bytes have been read, unless it is nil.
	Progress func(done, total int64)
}

// A Model is a whole model that has been loaded.
type Model struct {
	*block.Model

	// Positions is the most tokens that a sequence may have.
	Positions int

	// Identity is a digest of the weights, the config and any adapter as it was loaded, for saved slots.
	// BaseIdentity leaves out the adapter.
	Identity, BaseIdentity string

	// DataType is the config's name for the type of the weights, such as "bfloat16", or "".
	DataType string

	// Tables belong in a saved folder. Only a trainable model has them.
	Tables Tables
}

// A Checkpoint is a whole model in a folder, whose weights have not been read yet.
type Checkpoint struct {
	Source   *checkpoint.Source
	Tensors  *checkpoint.Tensors
	Settings block.ModelSettings
	config   *Config

	// Adapter is applied to the weights, unless it is nil. AdapterSource is where it was read from.
	Adapter       *peft.Adapter
	AdapterSource *checkpoint.Source
}

// CheckConfig returns an error unless a folder's config is that of a whole model which is supported.
func CheckConfig(dir string) error {
	_, err := checkpoint.Load(dir, readWhole)
	return err
}

// readWhole reads a whole model's config. The names in its settings are those of a new model.
func readWhole(source *checkpoint.Source) (*Checkpoint, error) {
	c, err := readConfig(source, anyFamily)
	if err != nil {
		return nil, err
	}
	f := c.family
	for index, layerType := range c.layerTypes {
		if !slices.Contains(f.layerTypes, layerType) {
			c.Refuse(c.layerTypesKey(), "but layer %d has the type %q, which is not supported in this family",
				index, layerType)
		}
	}
	c.vocabulary = c.Int("vocab_size", f.defaults.vocabulary, 1, mostTokens)
	c.positions = mostPositions
	if f.defaults.positions > 0 {
		c.positions = c.Int("max_position_embeddings", f.defaults.positions, 1, mostPositions)
	}

	whole := &Checkpoint{Source: source, config: c}
	whole.Settings = block.ModelSettings{
		Architecture: f.read(c),
		Vocabulary:   c.vocabulary,
		Hidden:       c.hidden,
		Layers:       len(c.layerTypes),
		Padding:      graph.NoPadding,
	}
	whole.name(f.names.prefix, func(string) bool { return false })
	return whole, c.Err()
}

// open reads the config of a whole model, and lists its tensors.
func open(source *checkpoint.Source) (*Checkpoint, error) {
	c, err := readWhole(source)
	if err != nil {
		return nil, err
	}
	c.Tensors, err = source.Tensors()
	if err != nil {
		return nil, err
	}
	f := c.config.family
	prefix, err := c.Tensors.FindPrefix("layers.0.", f.names.finalNorm+".weight")
	if err != nil {
		return nil, err
	}
	c.name(prefix, func(name string) bool { return c.Tensors.Has(name + ".weight") })
	if f.checkTensors != nil {
		return c, f.checkTensors(c)
	}
	return c, nil
}

// name sets the names outside the layers, given the weights that there are. As in transformers, a stored
// head that differs from the embedding wins over a config that ties them.
func (c *Checkpoint) name(prefix string, has func(name string) bool) {
	names := c.config.family.names
	embedding := prefix + names.embeddings[0]
	for _, name := range names.embeddings {
		if has(prefix + name) {
			embedding = prefix + name
		}
	}
	head := "lm_head"
	if nested := strings.TrimSuffix(prefix, "model.") + head; has(nested) {
		head = nested
	}

	const tieKey = "tie_word_embeddings"
	isTied := c.config.outer.Bool(tieKey, false) || c.config.Bool(tieKey, false)
	isNew := c.Tensors == nil
	switch {
	case isTied && has(head) && !has(embedding):
		embedding = head
	case c.config.family.keepsHead && (isNew || has(head)):
		// The reference could not load a saved folder that lacked the head.
	case isTied && (!has(head) || c.Tensors.Equal(head+".weight", embedding+".weight")):
		head = embedding
	}
	s := &c.Settings
	s.Prefix, s.FinalNorm = prefix, prefix+names.finalNorm
	s.Embedding, s.Head = embedding, head
}

// Load reads the weights. It is an error if one goes unused.
func (c *Checkpoint) Load(opt Options) (*Model, error) {
	weights := c.Tensors.Weights("")
	weights.Workers = opt.Workers
	if opt.Progress != nil {
		done, total := int64(0), c.bytesToRead()
		weights.Progress = func(bytes int) {
			done += int64(bytes)
			opt.Progress(done, total)
		}
	}
	if c.Adapter != nil {
		opt.Adapter = c.Adapter
	}
	m, err := c.load(weights, opt.Options)
	if err != nil {
		return nil, err
	}
	m.BaseIdentity = weights.Identity(c.describe())
	m.Identity = m.BaseIdentity
	if c.Adapter != nil {
		m.Identity = c.Adapter.Identity(m.Identity)
		// An update of the vision tower cannot change a text's logits, but what is saved later would lack it.
		err = c.Adapter.CheckUsed(func(name string) bool { return !opt.Trains() && isSkippedPart(name) })
	}
	return m, cmp.Or(weights.CheckUsed(c.IsSkipped), err)
}

func (c *Checkpoint) load(source graph.Source, opt graph.Options) (*Model, error) {
	if opt.Trains() {
		c.config.refuseNoise("attention_dropout")
		c.config.refuseNoise("hidden_dropout")
		c.config.refuseNoise("router_jitter_noise")
		c.Settings.Padding = c.config.family.padding(c.config)
	}
	if err := c.config.Err(); err != nil {
		return nil, err
	}
	opt.Calibrates = true
	blocks, err := c.Settings.Load(graph.NewLoader(source, opt))
	m := &Model{Model: blocks, Positions: mostPositions, DataType: c.dataType()}
	if blocks.HasPositions {
		m.Positions = c.config.positions
	}
	if opt.Trainable && err == nil {
		m.Tables = c.tables()
	}
	return m, cmp.Or(c.config.Err(), err) // A layer may have refused a key, which then explains any other error.
}

func (c *Checkpoint) dataType() string {
	for _, dataType := range []string{"bfloat16", "float16", "float32"} {
		for _, keys := range []*checkpoint.Config{c.config.Config, c.config.outer} {
			if keys.Is("dtype", dataType) || keys.Is("torch_dtype", dataType) {
				return dataType
			}
		}
	}
	return ""
}

// bytesToRead returns the size of the tensors that a model uses.
func (c *Checkpoint) bytesToRead() (total int64) {
	for _, name := range c.Tensors.Names() {
		// Loading will report a tensor that cannot be found.
		if entry, err := c.Tensors.Entry(name); err == nil && !c.IsSkipped(name) {
			total += entry.Bytes().Size()
		}
	}
	return total
}

// skippedParts are the parts of a tensor's name which show that the logits of a text do not depend on it:
// the vision tower, the layers for multi-token prediction, and a table that older code saved.
var skippedParts = []string{"visual", "vision_tower", "mtp", "inv_freq"}

func isSkippedPart(name string) bool {
	isSkipped := func(part string) bool { return slices.Contains(skippedParts, part) }
	return slices.ContainsFunc(strings.Split(name, "."), isSkipped)
}

// IsSkipped reports whether a tensor can be left unread.
func (c *Checkpoint) IsSkipped(name string) bool {
	isTied := c.Settings.Head == c.Settings.Embedding
	isCopyOfEmbedding := isTied && strings.HasSuffix("."+name, ".lm_head.weight") && name != c.Settings.Head+".weight"
	parts := strings.Split(name, ".")
	return isCopyOfEmbedding || isSkippedPart(name) || c.config.family.isHarmless(parts[len(parts)-1])
}

// describe returns the settings as a line of text, for the identity of saved slots. It leaves out
// the keys that a user may well change, and that no state depends on.
func (c *Checkpoint) describe() string {
	ignored := []string{
		"_name_or_path", "architectures", "transformers_version", "dtype", "torch_dtype", "use_cache",
		"bos_token_id", "eos_token_id", "pad_token_id", splitInputsKey,
	}
	ignored = append(ignored, c.config.limitKeys...)
	if !c.config.scalesByPositions {
		ignored = append(ignored, "max_position_embeddings")
	}
	return fmt.Sprint(c.config.modelType, " ", c.config.Canonical(ignored...))
}
