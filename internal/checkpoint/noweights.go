package checkpoint

import (
	"fmt"
	"io/fs"
	"os"
)

// otherWeights are the files that a folder may have in place of its weights. The likeliest come
// first, since a trainer also leaves files such as optimizer.pt and training_args.bin.
var otherWeights = []struct{ pattern, advice string }{
	{"model-*.safetensors", "is a shard, which needs that index"},
	{"adapter_model.*", onlyAnAdapter},
	{"pytorch_model*.bin", notSafetensors},
	{"*.safetensors", "has another name"},
	{"*.gguf", isGGUF},
	{"*.pth", notSafetensors},
	{"*.pt", notSafetensors},
	{"*.bin", notSafetensors},
}

const (
	notSafetensors = "is not safetensors; load the model in transformers and call save_pretrained"
	isGGUF         = "is a GGUF file, which is loaded by its own path"
	onlyAnAdapter  = "is only an adapter; load its base model, and give this folder as the adapter"
)

// noWeights returns the error for a folder without weights, with what it has in their place.
func noWeights(dir string) error {
	missing := fmt.Sprintf("%s has neither %s nor %s", dir, singleName, indexName)
	for _, other := range otherWeights {
		names, _ := fs.Glob(os.DirFS(dir), other.pattern) // the patterns are well formed
		if len(names) > 0 {
			return fmt.Errorf("%s, and %s %s: %w", missing, names[0], other.advice, fs.ErrNotExist)
		}
	}
	return fmt.Errorf("%s: %w", missing, fs.ErrNotExist)
}

// explainGGUFFolder returns an error if a folder that has no config has a GGUF file.
func explainGGUFFolder(dir string) error {
	names, _ := fs.Glob(os.DirFS(dir), "*.gguf") // The pattern is well formed.
	if len(names) == 0 {
		return nil
	}
	return fmt.Errorf("%s has no %s, and %s %s: %w", dir, configName, names[0], isGGUF, fs.ErrNotExist)
}
