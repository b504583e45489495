package main

import (
	"bytes"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/linattn/linattn/train"
)

// readText returns a file, or Go's sources if the path is empty.
func readText(path string) ([]byte, error) {
	if path != "" {
		return os.ReadFile(path)
	}
	root, err := exec.Command("go", "env", "GOROOT").Output()
	if err != nil {
		return nil, fmt.Errorf("cannot find Go's sources, so name a file with -text: %w", err)
	}
	return readSources(os.DirFS(filepath.Join(strings.TrimSpace(string(root)), "src")))
}

// readSources joins the files of the standard library that people wrote, without its tests.
func readSources(sources fs.FS) (text []byte, err error) {
	err = fs.WalkDir(sources, ".", func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && slices.Contains([]string{"cmd", "testdata", "vendor"}, entry.Name()):
			return fs.SkipDir
		case entry.IsDir() || !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go"):
			return nil
		}
		source, err := fs.ReadFile(sources, path)
		if !bytes.Contains(source, []byte("DO NOT EDIT")) {
			text = append(text, source...)
		}
		return err
	})
	return text, err
}

// A passage is a stretch of the text, and one sequence for the model. Each byte is a token.
type passage []byte

// passageBytes gives 256 predictions, since a passage's first byte has none.
const passageBytes = 257

// divide cuts a text into passages, and holds out one in twenty.
func divide(text []byte) (training, heldOut []passage) {
	for i := range len(text) / passageBytes {
		p := passage(text[i*passageBytes:][:passageBytes])
		if i%20 == 0 {
			heldOut = append(heldOut, p)
		} else {
			training = append(training, p)
		}
	}
	return training, heldOut
}

// spread returns up to so many passages, from all over the text.
func spread(passages []passage, most int) []passage {
	chosen := make([]passage, min(most, len(passages)))
	for i := range chosen {
		chosen[i] = passages[i*(len(passages)/len(chosen))]
	}
	return chosen
}

func (p passage) tokens() []int {
	tokens := make([]int, len(p))
	for i, b := range p {
		tokens[i] = int(b)
	}
	return tokens
}

func examplesOf(passages []passage) []train.Example {
	examples := make([]train.Example, len(passages))
	for i, p := range passages {
		examples[i] = train.Example{Tokens: p.tokens()}
	}
	return examples
}
