package train

import (
	"io"
	"maps"
	"regexp"
	"strings"

	"github.com/linattn/linattn/internal/checkpoint"
	"github.com/linattn/linattn/internal/checkpoint/safetensors"
	"github.com/linattn/linattn/internal/family"
)

// entries are the tensors of a safetensors file, by name.
type entries = map[string]safetensors.Entry

// extras are what a saved folder has beside the parameters.
type extras struct {
	files   *checkpoint.Companions
	tensors entries // those that the loss does not depend on, such as a vision tower's
}

// narrowType matches the keys of a config with which transformers would round the saved weights.
var narrowType = regexp.MustCompile(`("(?:torch_)?dtype"\s*:\s*)"b?float16"`)

func widenType(config []byte) []byte { return narrowType.ReplaceAll(config, []byte(`$1"float32"`)) }

func (x *extras) readFiles(source *checkpoint.Source) (err error) {
	x.files, err = source.Companions()
	return err
}

// readTensors copies the untrained tensors to memory, since a save may replace their files.
func (x *extras) readTensors(folder *family.Checkpoint) error {
	for _, name := range folder.Tensors.Names() {
		_, isTable := x.tensors[name] // which has been computed afresh, since a stored one may be rounded
		if isTable || !folder.IsSkipped(name) || isCopyOfEmbedding(folder, name) {
			continue
		}
		entry, err := folder.Tensors.Entry(name)
		if err != nil {
			return err
		}
		data := make([]byte, entry.Bytes().Size())
		if _, err := io.ReadFull(entry.Bytes(), data); err != nil {
			return folder.Tensors.Errorf(name, "cannot be read: %w", err)
		}
		x.tensors[name] = safetensors.FromBytes(entry.Type, entry.Shape, data)
	}
	return nil
}

// isCopyOfEmbedding reports whether a tensor is a head that is stored although it is tied. Such a copy
// would go stale, and transformers then unties the two.
func isCopyOfEmbedding(folder *family.Checkpoint, name string) bool {
	s := folder.Settings
	isHead := name == "lm_head.weight" || strings.HasSuffix(name, ".lm_head.weight")
	return isHead && s.Head == s.Embedding && folder.Tensors.Equal(name, s.Embedding+".weight")
}

// Save writes a folder that transformers and model.Load both read. It has the parameters in float32,
// the config, the tokenizer's files, and any tensors that were loaded and not trained.
//
// The folder may exist, and may be the one that the model came from. Saves of one folder take turns, and
// a load finds either the old model or the new one there, even after a crash.
//
// In a folder that the model came from or was saved to, the user's edits to the other files are kept. A
// folder with another model is refused if that has a file which this one would not replace, such as a chat
// template. Files that are no part of a model stay. A file keeps the mode of the one that it replaces, but
// no save lets others read a model that only its owner could.
func (m *Model) Save(dir string) error {
	if !m.isLoaded() {
		return named(errNotLoaded)
	}
	if err := m.checkValues(); err != nil {
		return named(err) // no one could load the folder
	}
	weights := safetensors.File{Tensors: entries{}, Metadata: map[string]string{"format": "pt"}}
	maps.Copy(weights.Tensors, m.extras.tensors)
	for _, p := range m.parameters {
		weights.Tensors[p.Name] = safetensors.FromTensor(p.Value)
	}
	return named(m.extras.files.Save(dir, checkpoint.Saving{Weights: weights.Reader(), EditConfig: widenType}))
}
