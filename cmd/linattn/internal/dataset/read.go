package dataset

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/linattn/linattn/tokenizer"
	"github.com/linattn/linattn/train"
)

// Options say what the examples are for.
type Options struct {
	Tokenizer *tokenizer.Tokenizer

	// Vocabulary and Positions are the model's.
	Vocabulary, Positions int

	// Piece is the most tokens that one example of a text predicts. It is from 1 to Positions.
	Piece int

	// Progress, if not nil, is told how many of a file's bytes have been read.
	Progress func(done, total int64)
}

const (
	maxLineBytes = 16 << 20
	maxBadLines  = 10 // A file of the wrong kind has nothing else, so reading stops there.
)

// Read returns the examples of some files, each of which is JSON Lines or plain text. Its error names the bad lines.
func Read(paths []string, opt Options) (*Set, error) {
	set, err := newSet()
	if err != nil {
		return nil, err
	}
	r := &reader{Options: opt, set: set, endTokens: opt.Tokenizer.EndTokens()}
	for _, path := range paths {
		if err := r.readFile(path); err != nil {
			set.Close()
			return nil, err
		}
	}
	if err := set.flush(); err != nil {
		set.Close()
		return nil, fmt.Errorf("the examples cannot be kept in the temporary folder: %w", err)
	}
	set.Notes = r.notes.lines()
	return set, nil
}

// A reader adds examples to a set.
type reader struct {
	Options
	set       *Set
	endTokens []int
	notes     notes

	path string
	line int // the number of the one that is being read
}

func (r *reader) place() string { return fmt.Sprintf("%s, line %d", r.path, r.line) }

func (r *reader) readFile(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	stored := &countingReader{Reader: file, total: info.Size(), report: r.Progress}
	text := bufio.NewReader(transform.NewReader(stored, unicode.BOMOverride(transform.Nop)))
	read, err := r.formatOf(path, text)
	if err != nil {
		return err
	}

	r.path, r.line = path, 0
	before := r.set.Examples
	if err := read(text); err != nil {
		return err
	}
	if r.set.Examples == before {
		return fmt.Errorf("%s has no example", path)
	}
	return nil
}

// formatOf returns the method that reads a file. It looks at the start as well as the name, since a pipe has no
// telling name, and since any other format could pass for plain text.
func (r *reader) formatOf(path string, text *bufio.Reader) (func(io.Reader) error, error) {
	start, err := text.Peek(text.Size())
	if err != nil && err != io.EOF {
		return nil, err
	}
	opening := strings.Join(strings.Fields(string(start)), "")
	extension := strings.ToLower(filepath.Ext(path))
	const want = "want JSON Lines or plain text"
	switch {
	case bytes.IndexByte(start, 0) >= 0:
		return nil, fmt.Errorf("%s is binary, or UTF-16 with no byte-order mark; %s in UTF-8", path, want)
	case extension == ".csv" || extension == ".tsv":
		return nil, fmt.Errorf("%s is a table, %s", path, want)
	case strings.HasPrefix(opening, `[{"`):
		return nil, fmt.Errorf(`%s is a JSON array, want an object on each line; "jq -c .[]" converts it`, path)
	case strings.HasPrefix(opening, `{"`) || slices.Contains([]string{".jsonl", ".ndjson", ".json"}, extension):
		return r.readLines, nil
	}
	return r.readPlain, nil
}

// readLines reads JSON Lines.
func (r *reader) readLines(text io.Reader) error {
	lines := bufio.NewReaderSize(text, maxLineBytes) // A Scanner would take quadratic time on a long line.
	var faults []error
	for r.line = 1; len(faults) < maxBadLines; r.line++ {
		line, err := lines.ReadSlice('\n')
		isLast := err == io.EOF
		if err == bufio.ErrBufferFull {
			err = fmt.Errorf("%s: it is past the limit of %d MiB", r.place(), maxLineBytes>>20)
		}
		if err != nil && !isLast {
			return errors.Join(append(faults, err)...)
		}
		if err := r.readLine(line); err != nil {
			faults = append(faults, fmt.Errorf("%s: %w", r.place(), err))
		}
		if isLast {
			return errors.Join(faults...)
		}
	}
	return errors.Join(append(faults, errors.New("the later lines were not read"))...)
}

var errNotUTF8 = errors.New("it is not valid UTF-8; save the file in that encoding")

func (r *reader) readLine(line []byte) error {
	const byteOrderMark = "\ufeff" // Files that were joined have one where each began.
	line = bytes.TrimSpace(bytes.TrimPrefix(line, []byte(byteOrderMark)))
	switch {
	case len(line) == 0:
		return nil
	case !utf8.Valid(line):
		return errNotUTF8
	}
	return r.readRecord(line)
}

// add checks that the model can take an example, and adds it to the set.
func (r *reader) add(example train.Example) error {
	if example.Predictions() == 0 {
		return errors.New("it has no token to predict")
	}
	if len(example.Tokens)-1 > r.Positions {
		return fmt.Errorf("it has %d tokens, and the model has only %d positions; shorten it or remove it",
			len(example.Tokens), r.Positions)
	}
	if token := slices.Max(example.Tokens); token >= r.Vocabulary {
		return fmt.Errorf("the tokenizer gives it the id %d, and the model's vocab_size is only %d", token, r.Vocabulary)
	}
	r.set.add(example)
	return nil
}

type countingReader struct {
	io.Reader
	done, total int64
	report      func(done, total int64) // or nil
}

func (c *countingReader) Read(data []byte) (int, error) {
	n, err := c.Reader.Read(data)
	c.done += int64(n)
	if c.report != nil {
		c.report(c.done, c.total)
	}
	return n, err
}
