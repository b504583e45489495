package tokenizer

import (
	"strings"
	"unicode"
)

// A byte-level vocabulary spells each byte as one visible character, its letter. A byte that is visible
// in Latin-1 is its own letter, and the others take the characters from U+0100 on, so a space is Ġ.
var letterOf, byteOf = newAlphabet()

func newAlphabet() (letterOf [256]rune, byteOf map[rune]byte) {
	byteOf = map[rune]byte{}
	spare := rune(0x100)
	for b := range letterOf {
		letter := rune(b)
		if !unicode.IsPrint(letter) || letter == ' ' {
			letter = spare
			spare++
		}
		letterOf[b] = letter
		byteOf[letter] = byte(b)
	}
	return letterOf, byteOf
}

// spell returns the letters of text's bytes.
func spell(text string) string {
	var letters strings.Builder
	letters.Grow(2 * len(text))
	for _, b := range []byte(text) {
		letters.WriteRune(letterOf[b])
	}
	return letters.String()
}

// appendBytes appends the bytes that a token's letters stand for. An added token can hold characters
// that are no letters, and then stands for itself.
func appendBytes(dst []byte, token string) []byte {
	start := len(dst)
	for _, letter := range token {
		b, ok := byteOf[letter]
		if !ok {
			return append(dst[:start], token...)
		}
		dst = append(dst, b)
	}
	return dst
}
