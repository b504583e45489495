// Package tokenizer turns text and chats into a language model's token ids, and ids back into text.
// It reads the tokenizer of a transformers folder, and gives the ids that Python does: byte-level BPE,
// SentencePiece's BPE, RWKV's World vocabulary, or Kimi's tiktoken file.
//
// # Special tokens
//
// Special tokens such as <|im_end|> give a prompt its structure, so text from a user must not be able
// to spell one. [Tokenizer.Encode] recognises them and is for text that the program wrote.
// [Tokenizer.EncodePlain] and the messages of [Tokenizer.EncodeChat] treat them as ordinary characters.
//
// # Invalid UTF-8
//
// Any string can be encoded. A byte that is no part of a character gets its own token, as long as the
// vocabulary has one for every byte, and is otherwise encoded as U+FFFD. Decoded text is always valid.
package tokenizer

import (
	"io"
	"slices"
	"strings"
)

// A Tokenizer is a vocabulary with the rules that cut text into it. It is safe for concurrent use.
type Tokenizer struct {
	added        *addedTokens
	normalizer   normalizer
	preTokenizer []preTokenizer
	model        model
	frame        frame
	decoding     decoding
	spellings    []string // each id's token as the files spell it, or "" if there is none
	isSpecial    map[int]bool
	endTokens    []int
	rules        []byte        // describes the components, for the digest
	chat         *chatTemplate // nil if the folder has none
}

// A model encodes the words that a text has been cut into.
type model interface {
	appendWord(ids []int, word string, scratch *merger) []int
	hasEveryByte() bool

	// describe writes, for the digest, what decides the ids beside the tokens' spellings.
	describe(w io.Writer)
}

// Encode returns the ids of text, as Python's encode does. The special tokens that text spells count,
// and so do those that the tokenizer puts around every text.
func (t *Tokenizer) Encode(text string) []int {
	return t.frame.around(t.EncodeContinuation(text))
}

// EncodeContinuation is Encode for text that follows other ids. It leaves out the tokens that the
// tokenizer puts around every text, such as a beginning-of-text token, as add_special_tokens=False does.
func (t *Tokenizer) EncodeContinuation(text string) []int {
	return t.encode(passage{text: t.encodable(text)})
}

// EncodePlain is Encode for text from a user: whatever spells a special token in it is encoded as
// ordinary characters. Added tokens that are not special, such as Qwen's <think>, still count.
func (t *Tokenizer) EncodePlain(text string) []int {
	plain := passage{text: t.encodable(text)}
	for offset, r := range plain.text {
		if t.added.mayOpenSpecial(r) {
			plain.quoted = append(plain.quoted, offset)
		}
	}
	return t.frame.around(t.encode(plain))
}

// EndTokens returns the ids that end an answer: that of eos_token in the tokenizer's config, and that of
// the special token with which the chat template closes an answer. The model's own configs may name others.
func (t *Tokenizer) EndTokens() []int {
	ids := slices.Clone(t.endTokens)
	if t.HasChatTemplate() {
		ids = append(ids, t.closingToken()...)
	}
	return slices.Compact(ids)
}

// TokenBytes returns the bytes that a token stands for within a text, which need not be whole characters.
// It returns nil for an id that has no token.
func (t *Tokenizer) TokenBytes(id int) []byte {
	if t.spellingOf(id) == "" {
		return nil
	}
	return t.decoding.bytesOf(t.spellings[id])
}

// spellingOf returns "" for an id that has no token.
func (t *Tokenizer) spellingOf(id int) string {
	if id < 0 || id >= len(t.spellings) {
		return ""
	}
	return t.spellings[id]
}

// IsSpecial reports whether id is a special token, which no message and no plain text can make.
func (t *Tokenizer) IsSpecial(id int) bool {
	return t.isSpecial[id]
}

// encodable replaces invalid UTF-8 if the vocabulary might drop it. GPT-NeoX's has no token for the
// bytes that valid text never holds.
func (t *Tokenizer) encodable(text string) string {
	if t.model.hasEveryByte() {
		return text
	}
	return strings.ToValidUTF8(text, "\uFFFD")
}

// encode finds the added tokens that match before normalisation, then those that match after it,
// and cuts what is left into words, whose bytes are merged.
func (t *Tokenizer) encode(p passage) []int {
	var ids []int
	var scratch merger
	opensText := true
	for raw, rawID := range t.added.raw.split(p) {
		whole := t.normalizer.normalize(piece{passage: raw, opensText: opensText})
		opensText = whole.opensText
		for normal, normalID := range t.added.normalized.split(whole.passage) {
			for _, word := range preTokenize(t.preTokenizer, normal.text, opensText) {
				ids = t.model.appendWord(ids, word, &scratch)
			}
			opensText = false
			if normalID != noToken {
				ids = append(ids, normalID)
			}
		}
		if rawID != noToken {
			ids = append(ids, rawID)
		}
	}
	return ids
}
