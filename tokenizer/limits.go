package tokenizer

import (
	"fmt"

	"github.com/linattn/linattn/internal/checkpoint/untrusted"
)

// A folder may be a stranger's. These limits keep loading quick, and the work for each byte of a text bounded.
// The largest published vocabularies have about 260,000 tokens.
const (
	maxID      = 1<<21 - 1
	mostTokens = 1_000_000 // and as many merges

	longestToken      = 4096 // bytes
	longestAddedToken = 1024
	mostAddedTokens   = 100_000
	mostAddedBytes    = 4 << 20 // in all added tokens

	mostSteps    = 16 // in a Sequence
	mostFrameIDs = 64
	mostGrowth   = 64 // the factor by which a normalizer or a decoder could lengthen a text
)

// A limit bounds a file, or a part of one.
type limit struct {
	bytes int

	// These are for JSON.
	values int
	text   int // the bytes of one string
}

var (
	tokenizerLimit = limit{bytes: 64 << 20, values: 3_000_000, text: 1 << 20}
	configLimit    = limit{bytes: 16 << 20, values: 1_000_000, text: 16 << 20} // also for the added tokens
	componentLimit = limit{bytes: 1 << 20, values: 10_000}
	linesLimit     = limit{bytes: 16 << 20} // for a vocabulary with a token on each line
)

func (l limit) checkSize(size int64) error {
	if size > int64(l.bytes) {
		return fmt.Errorf("it has %d bytes, past the limit of %d", size, l.bytes)
	}
	return nil
}

func (l limit) readText(file storedFile) ([]byte, error) {
	if err := l.checkSize(file.source.Size(file.name)); err != nil {
		return nil, fmt.Errorf("%s: %w", file, err)
	}
	return file.source.Text(file.name)
}

func (l limit) readJSON(file storedFile, into any) error {
	text, err := l.readText(file)
	if err != nil {
		return err
	}
	err = l.survey(text)
	if err == nil {
		err = l.decode(text, into)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", file, err)
	}
	return nil
}

func (l limit) decode(text []byte, into any) error {
	if err := l.checkSize(int64(len(text))); err != nil {
		return err
	}
	return untrusted.DecodeJSON(text, l.values, into)
}

func checkToken(token string, id int) error {
	if id < 0 || id > maxID {
		return fmt.Errorf("the token %.40q has the id %d, outside 0 to %d", token, id, maxID)
	}
	if len(token) > longestToken {
		return fmt.Errorf("the token %.40q has %d bytes, past the limit of %d", token, len(token), longestToken)
	}
	return nil
}

// checkGrowth refuses steps that could together make a huge text of a small one.
func checkGrowth(kind string, steps sequence) error {
	growth := 1.0
	for _, step := range steps {
		switch step.Type {
		case "NFC":
			growth *= 3
		case "Prepend":
			growth *= float64(1 + len(step.Prepend))
		case "Replace":
			shortestMatch := max(len(step.Pattern.String), 1)
			growth *= max(float64(len(step.Content))/float64(shortestMatch), 1)
		}
	}
	if growth > mostGrowth {
		return fmt.Errorf("the %s could make a text %.3g times as long with Replace or Prepend, past the limit of %d",
			kind, growth, mostGrowth)
	}
	return nil
}
