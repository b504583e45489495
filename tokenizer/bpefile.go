package tokenizer

import (
	"errors"
	"strings"
)

// bpeFile is the model in tokenizer.json.
type bpeFile struct {
	Type         string         `json:"type"`
	Vocabulary   map[string]int `json:"vocab"`
	Merges       []any          `json:"merges"` // each is "left right" or ["left", "right"]
	IgnoreMerges bool           `json:"ignore_merges"`
	Unknown      string         `json:"unk_token"`
	FuseUnknown  bool           `json:"fuse_unk"`
	ByteFallback bool           `json:"byte_fallback"`

	// These are refused.
	Dropout float64 `json:"dropout"`
	Prefix  string  `json:"continuing_subword_prefix"`
	Suffix  string  `json:"end_of_word_suffix"`
}

func (f *bpeFile) check() error {
	switch {
	case len(f.Vocabulary) == 0:
		return errors.New("the model has no vocab")
	case f.Dropout != 0:
		return errors.New("the model's dropout is not supported")
	case f.Prefix != "":
		return errors.New("the model's continuing_subword_prefix is not supported")
	case f.Suffix != "":
		return errors.New("the model's end_of_word_suffix is not supported")
	}
	for token, id := range f.Vocabulary {
		if err := checkToken(token, id); err != nil {
			return err
		}
	}
	return nil
}

// halves reads a merge in either spelling. What is neither gives an empty half.
func halves(entry any) (left, right string) {
	switch entry := entry.(type) {
	case string:
		left, right, _ = strings.Cut(entry, " ")
	case []any:
		if len(entry) == 2 {
			left, _ = entry[0].(string)
			right, _ = entry[1].(string)
		}
	}
	return left, right
}
