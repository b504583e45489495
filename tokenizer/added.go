package tokenizer

import (
	"encoding/json"
	"fmt"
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

	id       int
	spelling string // the content as it is looked for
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
	raw, normalized tokenSet // the tokens that match before normalisation, and after it

	// openers has each special token's first character, without its accents. It passes over those that the
	// normalizer writes, since quoting a user's text would not reach them.
	openers map[rune]bool
}

func newAddedTokens(tokens []*addedToken, n normalizer) (*addedTokens, error) {
	raw := map[string]*addedToken{}
	normalized := map[string]*addedToken{}
	openers := map[rune]bool{}
	for _, token := range tokens {
		own := token.spelling
		if token.Normalized {
			normalized[token.spelling] = token
			own = strings.TrimLeftFunc(own, func(r rune) bool { return n.written[baseOf(r)] })
		} else {
			raw[token.spelling] = token
		}
		if !token.Special {
			continue
		}
		if own == "" {
			return nil, fmt.Errorf("the normalizer could make the special token %q of a user's text", token.Content)
		}
		first, _ := utf8.DecodeRuneInString(own)
		openers[baseOf(first)] = true
	}
	return &addedTokens{
		raw:        tokenSet{newPrefixSet(raw)},
		normalized: tokenSet{newPrefixSet(normalized)},
		openers:    openers,
	}, nil
}

// mayOpenSpecial reports whether a special token could start at r, before normalisation or after it.
func (a *addedTokens) mayOpenSpecial(r rune) bool {
	return a.openers[baseOf(r)]
}

// baseOf returns the first character of r's canonical decomposition, which normalisation preserves.
func baseOf(r rune) rune {
	if r < utf8.RuneSelf {
		return r
	}
	base, _ := utf8.DecodeRuneInString(norm.NFD.String(string(r)))
	return base
}

// A tokenSet holds added tokens by the bytes that they match.
type tokenSet struct{ *prefixSet[*addedToken] }

// split yields each token's id with the text before it, and at last the rest of the text with noToken.
func (t tokenSet) split(p passage) iter.Seq2[passage, int] {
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
			isQuotation := token.Special && p.quotesAny(start, end)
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
