// Package folder lets a test edit a copy of a checkpoint.
package folder

import (
	"bytes"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/linattn/linattn/internal/checkpoint/safetensors"
	"github.com/linattn/linattn/tensor"
)

// A Copy is a checkpoint in a test's own folder. Its methods edit it and return it, so they can be chained.
type Copy struct {
	t   *testing.T
	Dir string

	config, weights string // the files that it edits
}

// CopyOf copies a checkpoint.
func CopyOf(t *testing.T, dir string) Copy {
	f := Copy{t: t, Dir: t.TempDir(), config: "config.json", weights: "model.safetensors"}
	require.NoError(t, os.CopyFS(f.Dir, os.DirFS(dir)))
	return f
}

// CopyOfAdapter is [CopyOf] for editing the config and the tensors of an adapter.
func CopyOfAdapter(t *testing.T, dir string) Copy {
	f := CopyOf(t, dir)
	f.config, f.weights = "adapter_config.json", "adapter_model.safetensors"
	return f
}

// Write adds or replaces a file.
func (f Copy) Write(file, text string) Copy {
	require.NoError(f.t, os.WriteFile(filepath.Join(f.Dir, file), []byte(text), 0o666))
	return f
}

// Tensor returns a tensor of the folder's one file of weights.
func (f Copy) Tensor(name string) (entry safetensors.Entry) {
	f.EditTensors(func(tensors Tensors) { entry = tensors[name] })
	return entry
}

// Replace replaces each match of a pattern in the config.
func (f Copy) Replace(pattern, text string) Copy {
	return f.ReplaceIn(f.config, pattern, text)
}

// ReplaceIn is [Copy.Replace] for any file.
func (f Copy) ReplaceIn(file, pattern, text string) Copy {
	path := filepath.Join(f.Dir, file)
	content, err := os.ReadFile(path)
	require.NoError(f.t, err)
	require.Regexp(f.t, pattern, string(content))
	content = regexp.MustCompile(pattern).ReplaceAllLiteral(content, []byte(text))
	require.NoError(f.t, os.WriteFile(path, content, 0o666))
	return f
}

// Add puts keys at the end of the config, where they win over earlier ones.
func (f Copy) Add(keys string) Copy { return f.Replace(`\}\s*$`, ", "+keys+"}") }

// Tensors are those of a file, by name.
type Tensors = map[string]safetensors.Entry

// EditTensors rewrites the folder's one file of weights.
func (f Copy) EditTensors(edit func(Tensors)) Copy {
	path := filepath.Join(f.Dir, f.weights)
	data, err := os.ReadFile(path)
	require.NoError(f.t, err)
	file, err := safetensors.Read(bytes.NewReader(data), int64(len(data)))
	require.NoError(f.t, err)
	edit(file.Tensors)
	require.NoError(f.t, file.Write(path))
	return f
}

// Set adds or replaces a tensor.
func (f Copy) Set(name string, entry safetensors.Entry) Copy {
	return f.EditTensors(func(tensors Tensors) { tensors[name] = entry })
}

// Remove deletes a tensor.
func (f Copy) Remove(name string) Copy {
	return f.EditTensors(func(tensors Tensors) { delete(tensors, name) })
}

// SetLast makes a tensor float32, and changes its last element.
func (f Copy) SetLast(name string, value float64) Copy {
	x, err := safetensors.Load[float32](f.Tensor(name))
	require.NoError(f.t, err)
	x.Data()[len(x.Data())-1] = float32(value)
	return f.Set(name, safetensors.FromTensor(x))
}

// Rename replaces parts of the tensors' names, as [strings.NewReplacer] does.
func (f Copy) Rename(pairs ...string) Copy {
	return f.EditTensors(func(tensors Tensors) {
		renamed := Tensors{}
		for name, entry := range tensors {
			renamed[strings.NewReplacer(pairs...).Replace(name)] = entry
		}
		clear(tensors)
		maps.Copy(tensors, renamed)
	})
}

// Vector returns a float32 tensor of one axis.
func Vector(values ...float32) safetensors.Entry {
	x := tensor.New[float32](len(values))
	copy(x.Data(), values)
	return safetensors.FromTensor(x)
}
