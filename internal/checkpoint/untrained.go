package checkpoint

import (
	"io/fs"
	"os"
)

// HasNoWeights reports whether the source is a folder with no file that could hold weights, in any format.
// A folder whose weights only cannot be read must not pass for the config of a new model.
func (s *Source) HasNoWeights() bool {
	if s.gguf != nil {
		return false
	}
	// These also match the index of some shards, and a download that has not finished.
	patterns := []string{"*.safetensors*", "*.bin*", "*.gguf*", "*.pt", "*.pth", "*.ckpt", "*.h5", "*.msgpack", "*.onnx"}
	for _, pattern := range patterns {
		names, _ := fs.Glob(os.DirFS(s.dir), pattern) // The patterns are well formed.
		if len(names) > 0 {
			return false
		}
	}
	return len(s.weightNames()) == 0 // A save that crashed may have left them in its subfolder.
}
