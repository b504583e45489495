package tokenizer

import (
	"fmt"
	"io/fs"
	"path/filepath"

	"github.com/linattn/linattn/internal/checkpoint"
)

// Load reads the tokenizer in dir: tokenizer.json, or else RWKV's World vocabulary or Kimi's tiktoken.model.
// If dir also has tokenizer_config.json or a chat template, it reads those too. A component or a setting that
// would change the ids, and is not implemented, is an error that names it. So is a file past the limits that
// docs/tokenizer.md gives.
//
// In place of a folder, dir may be a GGUF file, which has all of that in its metadata.
func Load(dir string) (*Tokenizer, error) {
	t, err := checkpoint.Load(dir, load)
	if err != nil {
		return nil, fmt.Errorf("tokenizer: %w", err)
	}
	return t, nil
}

// formats are the files that can hold a vocabulary. The first that a folder has is the one that counts.
var formats = []struct {
	name string
	read func(file storedFile, config *config) (*Tokenizer, error)
}{
	{"tokenizer.json", readTokenizerFile},
	{"rwkv_vocab_v20230424.txt", readWorld},
	{"tiktoken.model", readTiktoken},
	{"tokenizer.model", explainConversion},
	{"vocab.json", explainConversion},
}

// A storedFile is one of a folder's files, which may be absent. It prints as its path.
type storedFile struct {
	source *checkpoint.Source
	name   string
}

func fileOf(source *checkpoint.Source, name string) storedFile {
	return storedFile{source: source, name: name}
}

func (f storedFile) String() string { return filepath.Join(f.source.Path(), f.name) }

// isAbsent is false for a link that leads nowhere, since the folder is then meant to have the file.
func (f storedFile) isAbsent() bool { return !f.source.Has(f.name) }

func load(source *checkpoint.Source) (*Tokenizer, error) {
	if source.GGUF() == nil {
		return readFolder(source)
	}
	t, err := readGGUF(source.GGUF())
	if err != nil {
		return nil, fmt.Errorf("%s: %w", source.Path(), err)
	}
	return t, nil
}

func readFolder(source *checkpoint.Source) (*Tokenizer, error) {
	config, err := readConfig(source)
	if err != nil {
		return nil, err
	}
	format := formats[0] // If the folder has none, the error names the usual one.
	for _, candidate := range formats {
		if source.Has(candidate.name) {
			format = candidate
			break
		}
	}
	t, err := format.read(fileOf(source, format.name), config)
	if err != nil {
		return nil, err
	}
	templates, err := readTemplateSource(source, config)
	if err != nil {
		return nil, err
	}
	t.chat = newChatTemplate(templates, config)
	return t, nil
}

// conversion writes only tokenizer.json. In a cache, save_pretrained would write through the links into the blobs.
const conversion = `python -c 'import sys, transformers; d = sys.argv[1]; ` +
	`transformers.AutoTokenizer.from_pretrained(d).backend_tokenizer.save(d + "/tokenizer.json")'`

func explainConversion(file storedFile, _ *config) (*Tokenizer, error) {
	return nil, fmt.Errorf("%s has %s but no tokenizer.json (%w). To make one, run "+
		"`pip install transformers sentencepiece protobuf`, and then `%s FOLDER`",
		file.source.Path(), file.name, fs.ErrNotExist, conversion)
}
