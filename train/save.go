package train

import (
	"io"
	"maps"
	"regexp"
	"strings"

	"github.com/linattn/linattn/internal/checkpoint"
	"github.com/linattn/linattn/internal/checkpoint/safetensors"
	"github.com/linattn/linattn/internal/family"
	"github.com/linattn/linattn/internal/graph"
	"github.com/linattn/linattn/tensor"
)

// entries are the tensors of a safetensors file, by name.
type entries = map[string]safetensors.Entry

// extras are what a saved folder has beside the parameters.
type extras struct {
	files   *checkpoint.Companions
	tensors entries // those that the loss does not depend on, such as a vision tower's

	// types has the type that [Model.SaveRounded] gives a tensor. Only the 16-bit ones count.
	types map[string]safetensors.Type
}

// narrowType matches the keys of a config with which transformers would round the saved weights.
var narrowType = regexp.MustCompile(`("(?:torch_)?dtype"\s*:\s*)"b?float16"`)

func widenType(config []byte) []byte { return narrowType.ReplaceAll(config, []byte(`$1"float32"`)) }

// wideType matches the same keys once they have been widened.
var wideType = regexp.MustCompile(`("(?:torch_)?dtype"\s*:\s*)"float32"`)

// restoreType undoes widenType, which an earlier save in the same folder may have done.
func (m *Model) restoreType(config []byte) []byte {
	if _, isNarrow := narrowTypes[m.loaded.DataType]; !isNarrow {
		return config
	}
	return wideType.ReplaceAll(config, []byte(`$1"`+m.loaded.DataType+`"`))
}

// narrowTypes has the 16-bit types by their names in a config.
var narrowTypes = map[string]safetensors.Type{"bfloat16": safetensors.BF16, "float16": safetensors.F16}

// roundMatrices gives the matrices of a new model the type that its config names.
func (x *extras) roundMatrices(loaded *family.Model) {
	for _, weight := range loaded.Params {
		if weight.Kind == graph.MatrixKind {
			x.types[weight.Name] = narrowTypes[loaded.DataType]
		}
	}
}

func (x *extras) readFiles(source *checkpoint.Source) (err error) {
	x.files, err = source.Companions()
	return err
}

// readTensors copies the untrained tensors to memory, since a save may replace their files. It notes the
// types of the others.
func (x *extras) readTensors(folder *family.Checkpoint) error {
	for _, name := range folder.Tensors.Names() {
		_, isTable := x.tensors[name] // which has been computed afresh, since a stored one may be rounded
		if isTable || isCopyOfEmbedding(folder, name) {
			continue
		}
		entry, err := folder.Tensors.Entry(name)
		if err != nil {
			return err
		}
		if !folder.IsSkipped(name) {
			x.types[name] = entry.Type
			continue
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
//
// An adapter is saved alone, as PEFT saves it and in float32. A folder that has a whole model is then refused.
func (m *Model) Save(dir string) error { return named(m.save(dir, nil, widenType)) }

// SaveRounded is [Model.Save] with each parameter rounded to the 16-bit type that it had in the checkpoint, if it had
// one. The matrices of a model from [New] get the dtype of its config. The folder is then half as large, but an
// optimiser cannot be restored for it. An adapter is not rounded.
//
// The rounding is stochastic, so that even a small update is kept on average. The same weights give the same file.
func (m *Model) SaveRounded(dir string) error {
	if !m.isLoaded() {
		return named(errNotLoaded)
	}
	return named(m.save(dir, m.extras.types, m.restoreType))
}

// save writes the parameters in float32, apart from those that are given a 16-bit type.
func (m *Model) save(dir string, types map[string]safetensors.Type, editConfig func([]byte) []byte) error {
	if !m.isLoaded() {
		return errNotLoaded
	}
	if err := m.checkValues(); err != nil {
		return err // no one could load the folder
	}
	if m.isAdapter() {
		return m.adapter.Save(dir)
	}
	weights := safetensors.File{Tensors: entries{}, Metadata: map[string]string{"format": "pt"}}
	maps.Copy(weights.Tensors, m.extras.tensors)
	for _, p := range m.parameters {
		var err error
		switch types[p.Name] {
		case safetensors.BF16:
			weights.Tensors[p.Name], err = rounded[tensor.BFloat16](p, 0x1.fep127)
		case safetensors.F16:
			weights.Tensors[p.Name], err = rounded[tensor.Float16](p, 65504)
		default:
			weights.Tensors[p.Name] = safetensors.FromTensor(p.Value)
		}
		if err != nil {
			return err
		}
	}
	return m.extras.files.Save(dir, checkpoint.Saving{Weights: weights.Reader(), EditConfig: editConfig})
}
