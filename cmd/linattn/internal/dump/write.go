package dump

import (
	"errors"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/natefinch/atomic"

	"github.com/linattn/linattn/internal/check/verify"
	"github.com/linattn/linattn/internal/checkpoint/safetensors"
	"github.com/linattn/linattn/internal/rule"
	"github.com/linattn/linattn/tensor"
)

// ReplaceResults drops the file's results and adds others, whose names it returns.
// A token's vector is 16-bit if its input is, and all else is float32.
func (f *File) ReplaceResults(p *Problem, results map[string]Values) (names []string) {
	maps.DeleteFunc(f.content.Tensors, func(spelling string, _ safetensors.Entry) bool {
		return IsResult(canonical(spelling)) && !slices.Contains(p.Unused, spelling)
	})
	for _, name := range verify.Names {
		v := results[name]
		if v == nil {
			continue
		}
		v, names = v.permute(p.Axes(name, len(v.Shape()))), append(names, name)
		like, _ := operandNamed(p.Rule, name)
		if like == rule.O {
			like = rule.V
		}
		switch dtype := p.Tensors[p.Rule.DumpName(like)].Type; {
		case like < rule.Vectors && dtype == safetensors.BF16:
			f.content.Tensors[name] = safetensors.FromTensor(as[tensor.BFloat16](v))
		case like < rule.Vectors && dtype == safetensors.F16:
			f.content.Tensors[name] = safetensors.FromTensor(as[tensor.Float16](v))
		default:
			f.content.Tensors[name] = safetensors.FromTensor(as[float32](v))
		}
	}
	return names
}

// Write replaces the file at path, or leaves it as it was. It writes through a
// symbolic link, and closes f.
func (f *File) Write(path string) (err error) {
	info, err := os.Stat(path)
	created := errors.Is(err, fs.ErrNotExist)
	if created {
		// This gives a dangling link its target, and the new file the usual mode.
		err = os.WriteFile(path, nil, 0o666)
	} else if err == nil && !info.Mode().IsRegular() {
		err = errors.New("it is not a regular file")
	}
	if err != nil {
		return err
	}
	if path, err = filepath.EvalSymlinks(path); err != nil {
		return err
	}
	if err = atomic.WriteFile(path, io.MultiReader(f.content.Reader(), closer{f})); err != nil && created {
		os.Remove(path)
	}
	return err
}

// A closer closes a file once it has been copied: Windows cannot replace one that
// is open, and the output may be the input.
type closer struct{ *File }

func (c closer) Read([]byte) (int, error) {
	c.Close()
	return 0, io.EOF
}
