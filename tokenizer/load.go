package tokenizer

import (
	"fmt"
	"io/fs"
	"path/filepath"

	"github.com/linattn/linattn/internal/checkpoint/untrusted"
)

// Load reads the tokenizer in dir: tokenizer.json, or else RWKV's World vocabulary or Kimi's tiktoken.model.
// If dir also has tokenizer_config.json or a chat template, it reads those too. A component or a setting that
// would change the ids, and is not implemented, is an error that names it. So is a file past the limits that
// docs/tokenizer.md gives.
func Load(dir string) (*Tokenizer, error) {
	t, err := load(dir)
	if err != nil {
		return nil, fmt.Errorf("tokenizer: %w", untrusted.Printable(err))
	}
	return t, nil
}

// formats are the files that can hold a vocabulary. The first that a folder has is the one that counts.
var formats = []struct {
	name string
	read func(path string, config *config) (*Tokenizer, error)
}{
	{"tokenizer.json", readTokenizerFile},
	{"rwkv_vocab_v20230424.txt", readWorld},
	{"tiktoken.model", readTiktoken},
	{"tokenizer.model", explainConversion},
	{"vocab.json", explainConversion},
}

func load(dir string) (*Tokenizer, error) {
	config, err := readConfig(dir)
	if err != nil {
		return nil, err
	}
	format := formats[0] // If the folder has none, the error names the usual one.
	for _, candidate := range formats {
		if !isAbsent(filepath.Join(dir, candidate.name)) {
			format = candidate
			break
		}
	}
	t, err := format.read(filepath.Join(dir, format.name), config)
	if err != nil {
		return nil, err
	}
	t.chat, err = readChatTemplate(dir, config)
	if err != nil {
		return nil, err
	}
	return t, nil
}

// conversion writes only tokenizer.json. In a cache, save_pretrained would write through the links into the blobs.
const conversion = `python -c 'import sys, transformers; d = sys.argv[1]; ` +
	`transformers.AutoTokenizer.from_pretrained(d).backend_tokenizer.save(d + "/tokenizer.json")'`

func explainConversion(path string, _ *config) (*Tokenizer, error) {
	dir, name := filepath.Dir(path), filepath.Base(path)
	return nil, fmt.Errorf("%s has %s but no tokenizer.json (%w). To make one, run "+
		"`pip install transformers sentencepiece protobuf`, and then `%s FOLDER`",
		dir, name, fs.ErrNotExist, conversion)
}
