package tokenizer

import (
	"encoding/json"
	"iter"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
)

// noToken stands where there is no id.
const noToken = -1

// An addedToken is found in the text as a whole, before the text is cut into words.
type addedToken struct {
	Content    string `json:"content"`
	Special    bool   `json:"special"`
	Normalized bool   `json:"normalized"`  // it is looked for after normalisation
	SingleWord bool   `json:"single_word"` // it does not count inside a word
	LeftStrip  bool   `json:"lstrip"`      // it takes the white space before it
	RightStrip bool   `json:"rstrip"`      // it takes the white space after it

	id int
}

// UnmarshalJSON reads an object, or a string, which is how configs name a special token.
func (t *addedToken) UnmarshalJSON(data []byte) error {
	if data[0] == '"' {
		return json.Unmarshal(data, &t.Content)
	}
	type fields addedToken
	return json.Unmarshal(data, (*fields)(t))
}

// addedTokens finds a tokenizer's added tokens in text.
type addedTokens struct {
	raw, normalized trie          // the tokens that match before normalisation, and after it
	openers         map[rune]bool // each special token's first character, without its accents
}

func newAddedTokens(v *vocabulary) *addedTokens {
	added := &addedTokens{openers: map[rune]bool{}}
	for _, token := range v.added {
		if token.Normalized {
			added.normalized.insert(v.spellings[token.id], token)
		} else {
			added.raw.insert(token.Content, token)
		}
		if token.Special {
			first, _ := utf8.DecodeRuneInString(token.Content)
			added.openers[baseOf(first)] = true
		}
	}
	return added
}

// mayOpenSpecial reports whether a special token could start at r, before normalisation or after it.
func (a *addedTokens) mayOpenSpecial(r rune) bool {
	return a.openers[baseOf(r)]
}

// startsWithSpecial reports whether text, as it stands, begins with a special token.
func (a *addedTokens) startsWithSpecial(text string) bool {
	raw, _ := a.raw.longest(text)
	normalized, _ := a.normalized.longest(text)
	return raw != nil && raw.Special || normalized != nil && normalized.Special
}

// baseOf returns the first character of r's canonical decomposition, which normalisation preserves.
func baseOf(r rune) rune {
	if r < utf8.RuneSelf {
		return r
	}
	base, _ := utf8.DecodeRuneInString(norm.NFD.String(string(r)))
	return base
}

// A trie holds tokens by the bytes that they match.
type trie struct {
	token    *addedToken // the token that ends here, if any
	children map[byte]*trie
}

func (t *trie) insert(pattern string, token *addedToken) {
	for _, b := range []byte(pattern) {
		if t.children == nil {
			t.children = map[byte]*trie{}
		}
		if t.children[b] == nil {
			t.children[b] = &trie{}
		}
		t = t.children[b]
	}
	t.token = token
}

// longest returns the longest token that text starts with and its length in bytes, or nil and 0.
func (t *trie) longest(text string) (token *addedToken, length int) {
	for i := range len(text) {
		t = t.children[text[i]]
		if t == nil {
			break
		}
		if t.token != nil {
			token, length = t.token, i+1
		}
	}
	return token, length
}

// split yields each token's id with the text before it, and at last the rest of the text with noToken.
func (t *trie) split(p passage) iter.Seq2[passage, int] {
	return func(yield func(passage, int) bool) {
		done := 0 // the text before this offset has been yielded or stripped
		for next := 0; next < len(p.text); {
			token, length := t.longest(p.text[next:])
			if token == nil {
				next++
				continue
			}
			start, end := next, next+length
			next = end
			isQuotation := token.Special && p.isQuoted(start)
			isInsideWord := token.SingleWord && touchesWord(p.text, start, end)
			if isQuotation || isInsideWord {
				continue
			}

			// A token of white space can lie in what the token before it has stripped.
			start = max(start, done)
			if token.LeftStrip {
				start = done + len(strings.TrimRightFunc(p.text[done:start], unicode.IsSpace))
			}
			if token.RightStrip {
				end = len(p.text) - len(strings.TrimLeftFunc(p.text[max(end, done):], unicode.IsSpace))
			}
			if token.LeftStrip && start >= end {
				continue
			}
			if !yield(p.slice(done, start), token.id) {
				return
			}
			done = end
		}
		yield(p.slice(done, len(p.text)), noToken)
	}
}

// touchesWord reports whether text[start:end] has a word's character on either side.
func touchesWord(text string, start, end int) bool {
	before, _ := utf8.DecodeLastRuneInString(text[:start])
	after, _ := utf8.DecodeRuneInString(text[end:])
	return unicode.In(before, wordCharacters...) || unicode.In(after, wordCharacters...)
}

// wordCharacters is \w as Unicode defines it.
var wordCharacters = []*unicode.RangeTable{
	unicode.L, unicode.Nl, unicode.Other_Alphabetic, unicode.M, unicode.Nd, unicode.Pc, unicode.Join_Control,
}
