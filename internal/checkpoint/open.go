// Package checkpoint reads a folder that transformers saved, and stores a slot of states.
//
// A [Config] is the folder's config.json, and [Files] lists its tensors. [Weights] reads
// those for a model: it checks their shapes, keeps account of the ones that were used, and
// gives them an identity. [WriteSlot] and [ReadSlot] store a request's states under that identity.
package checkpoint

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"regexp"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/linattn/linattn/internal/checkpoint/safetensors"
)

// open is [os.Open] with a better error for a link that leads nowhere. A Hugging Face cache
// is made of links, and a copy of one of its snapshots leaves their targets behind.
func open(path string) (*os.File, error) {
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		if target, linkErr := os.Readlink(path); linkErr == nil {
			return nil, fmt.Errorf(`%s is a dangling symbolic link to %s; download it again, `+
				`or copy its folder with "cp -rL": %w`, path, target, fs.ErrNotExist)
		}
	}
	return file, err
}

// ReadText returns a text file of a checkpoint in UTF-8, without any byte-order mark.
func ReadText(path string) ([]byte, error) {
	file, err := open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	text, err := io.ReadAll(transform.NewReader(file, unicode.BOMOverride(transform.Nop)))
	if err != nil {
		return nil, err
	}
	if bytes.HasPrefix(text, []byte(safetensors.LFSMagic)) {
		return nil, fmt.Errorf(`%s is a Git LFS pointer; fetch the file itself with "git lfs pull"`, path)
	}
	return text, nil
}

// ReadJSON decodes a JSON file of a checkpoint. The file may have a byte-order mark, and
// Python's Infinity and NaN, which a [Number] can hold.
func ReadJSON(path string, into any) error {
	text, err := ReadText(path)
	if err != nil {
		return err
	}
	if !json.Valid(text) {
		text = quotePythonFloats(text)
	}
	if err := json.Unmarshal(text, into); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return nil
}

// pythonFloat finds the numbers that Python writes and JSON lacks. It matches strings
// too, so as to pass over them.
var pythonFloat = regexp.MustCompile(`"(?:[^"\\]|\\.)*"|-?Infinity|NaN`)

// quotePythonFloats rewrites a bare Infinity or NaN as the object that transformers now saves.
func quotePythonFloats(text []byte) []byte {
	return pythonFloat.ReplaceAllFunc(text, func(token []byte) []byte {
		if token[0] == '"' {
			return token
		}
		return fmt.Appendf(nil, `{"__float__": %q}`, token)
	})
}
