package dump

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/natefinch/atomic"

	"github.com/linattn/linattn/internal/checkpoint/safetensors"
	"github.com/linattn/linattn/internal/rule"
	"github.com/linattn/linattn/tensor"
)

// ReplaceResults drops the file's results and adds others. It returns the names that it added.
func (f *File) ReplaceResults(p *Problem, results map[Role]Values) (names []string) {
	for name := range f.content.Tensors {
		if field, ok := fieldNamed(p.Rule, name); ok && field.IsResult() {
			delete(f.content.Tensors, name)
		}
	}
	for _, field := range Fields(p.Rule) {
		whole, ok := results[field.Role]
		if !ok {
			continue
		}
		values := p.reorder(field.Role, p.Select(field, whole))
		f.content.Tensors[field.Name] = encode(values, p.typeOfResult(field.ID))
		names = append(names, field.Name)
	}
	return names
}

// typeOfResult returns the type that a result takes after. That is its input's for the gradient at
// one of the tokens' vectors, and V's for O.
func (p *Problem) typeOfResult(id rule.ID) safetensors.Type {
	switch {
	case id == rule.O:
		return p.Tensor(Operand(rule.V)).Type
	case id < rule.Vectors:
		return p.Tensor(Operand(id)).Type
	}
	return safetensors.F32
}

// encode stores values in a type if it has 16 bits, and otherwise in float32, as they were computed.
func encode(v Values, dtype safetensors.Type) safetensors.Entry {
	switch dtype {
	case safetensors.BF16:
		return safetensors.FromTensor(as[tensor.BFloat16](v))
	case safetensors.F16:
		return safetensors.FromTensor(as[tensor.Float16](v))
	}
	return safetensors.FromTensor(as[float32](v))
}

// Write replaces the file at path, or leaves it as it was. It writes through a symbolic link, and
// it closes f.
func (f *File) Write(path string) error {
	created, err := createIfAbsent(path)
	if err != nil {
		return err
	}
	target, err := filepath.EvalSymlinks(path)
	if err != nil {
		return err
	}
	err = atomic.WriteFile(target, io.MultiReader(f.content.Reader(), closer{f}))
	if err != nil && created {
		os.Remove(target)
	}
	return err
}

// createIfAbsent makes sure that there is a regular file at path. Creating an empty one gives a
// dangling link its target, and gives the file that replaces it the usual mode.
func createIfAbsent(path string) (created bool, err error) {
	info, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return true, os.WriteFile(path, nil, 0o666)
	case err == nil && !info.Mode().IsRegular():
		return false, errors.New("it is not a regular file")
	}
	return false, err
}

// A closer is an empty reader that closes a file, once all before it has been copied. The output
// may be the input, and Windows cannot replace a file that is open.
type closer struct{ *File }

func (c closer) Read([]byte) (int, error) {
	c.Close()
	return 0, io.EOF
}
