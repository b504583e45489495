// Package dataset turns files of chats and texts into training examples, and deals those out in batches.
// The examples stay on the disk, so its memory does not depend on how many there are.
package dataset

import (
	"bufio"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"hash"
	"os"

	"github.com/linattn/linattn/train"
)

// A Set is the examples of some files, as tokens. It must be closed.
type Set struct {
	Summary

	// tokens has a word for each token of each example. starts has the offset there of each
	// example, and then that of the end.
	tokens, starts *spool
	digest         hash.Hash
}

// A Summary says what a set holds.
type Summary struct {
	Examples, Chats     int
	Tokens, Predictions int64
	Longest             int // the tokens of one example

	// Notes tell the user what was split, left out or not used.
	Notes []string
}

const (
	wordBytes    = 4
	offsetBytes  = 8
	predictedBit = 1 << 31 // of a word, whose other bits are the token
)

func newSet() (*Set, error) {
	tokens, err := newSpool()
	if err != nil {
		return nil, err
	}
	starts, err := newSpool()
	if err != nil {
		tokens.close()
		return nil, err
	}
	s := &Set{tokens: tokens, starts: starts, digest: sha256.New()}
	s.markOffset()
	return s, nil
}

// add appends an example, whose Predicted must not be nil. Any error shows in flush.
func (s *Set) add(example train.Example) {
	words := make([]byte, 0, wordBytes*len(example.Tokens))
	for i, token := range example.Tokens {
		word := uint32(token)
		if example.Predicted[i] {
			word |= predictedBit
		}
		words = binary.LittleEndian.AppendUint32(words, word)
	}
	s.tokens.writer.Write(words)
	s.digest.Write(words)

	s.Examples++
	s.Tokens += int64(len(example.Tokens))
	s.Predictions += int64(example.Predictions())
	s.Longest = max(s.Longest, len(example.Tokens))
	s.markOffset()
}

func (s *Set) markOffset() {
	offset := binary.LittleEndian.AppendUint64(nil, uint64(s.Tokens*wordBytes))
	s.starts.writer.Write(offset)
	s.digest.Write(offset)
}

func (s *Set) flush() error { return errors.Join(s.tokens.writer.Flush(), s.starts.writer.Flush()) }

// Digest is the same for two sets only if they have the same examples in the same order. Saved runs hold it,
// so its definition is part of their format.
func (s *Set) Digest() string { return fmt.Sprintf("%x", s.digest.Sum(nil)) }

// Example returns one of the examples, which are numbered in the order of their files.
func (s *Set) Example(index int) (train.Example, error) {
	var offsets [2 * offsetBytes]byte
	if _, err := s.starts.file.ReadAt(offsets[:], int64(index)*offsetBytes); err != nil {
		return train.Example{}, err
	}
	start := binary.LittleEndian.Uint64(offsets[:])
	end := binary.LittleEndian.Uint64(offsets[offsetBytes:])
	words := make([]byte, end-start)
	if _, err := s.tokens.file.ReadAt(words, int64(start)); err != nil {
		return train.Example{}, err
	}

	length := len(words) / wordBytes
	example := train.Example{Tokens: make([]int, length), Predicted: make([]bool, length)}
	for i := range length {
		word := binary.LittleEndian.Uint32(words[i*wordBytes:])
		example.Tokens[i] = int(word &^ predictedBit)
		example.Predicted[i] = word&predictedBit != 0
	}
	return example, nil
}

// Close frees the set's room on the disk.
func (s *Set) Close() {
	s.tokens.close()
	s.starts.close()
}

// A spool is a temporary file that is written once, and then read in any order.
type spool struct {
	file   *os.File
	writer *bufio.Writer
	isGone bool // from its folder
}

func newSpool() (*spool, error) {
	file, err := os.CreateTemp("", "linattn-examples-")
	if err != nil {
		return nil, err
	}
	// Unix keeps an open file that has no name, so not even a kill leaves the user's data behind.
	isGone := os.Remove(file.Name()) == nil
	return &spool{file: file, writer: bufio.NewWriter(file), isGone: isGone}, nil
}

func (s *spool) close() {
	s.file.Close()
	if !s.isGone {
		os.Remove(s.file.Name())
	}
}
