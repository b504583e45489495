package tokenizer

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
)

// These say which pieces of a text get a space in front. Added tokens cut a text into pieces.
const (
	prependAlways = "always"
	prependFirst  = "first"
	prependNever  = "never"
)

// A metaspace is SentencePiece's way with spaces. It writes each as a visible character, which opens a word.
type metaspace struct {
	replacement string
	scheme      string
	splits      bool
}

func newMetaspace(c component) (metaspace, error) {
	m := metaspace{replacement: c.Replacement, scheme: cmp.Or(c.PrependScheme, prependAlways), splits: isOn(c.Split)}
	if !isOn(c.AddPrefixSpace) { // Older files have this in place of a scheme.
		m.scheme = prependNever
	}
	if m.scheme != prependAlways && m.scheme != prependFirst && m.scheme != prependNever {
		return m, fmt.Errorf("the prepend_scheme %q is not supported", m.scheme)
	}
	if !isOneCharacter(m.replacement) {
		return m, errors.New("the replacement of a Metaspace must be one character")
	}
	return m, nil
}

// cut is the metaspace as a preTokenizer.
func (m metaspace) cut(words []string, text string, opensText bool) []string {
	text = strings.ReplaceAll(text, " ", m.replacement)
	wantsSpace := m.scheme == prependAlways || m.scheme == prependFirst && opensText
	if wantsSpace && !strings.HasPrefix(text, m.replacement) {
		text = m.replacement + text
	}
	if !m.splits {
		return append(words, text)
	}
	return splitter{find: findLiteral(m.replacement), behavior: mergedWithNext}.cut(words, text, opensText)
}

// decode is the metaspace as an edit. As in Python, the first token loses all its spaces.
func (m metaspace) decode(token string, isFirst bool) string {
	if isFirst && m.scheme != prependNever {
		return strings.ReplaceAll(token, m.replacement, "")
	}
	return strings.ReplaceAll(token, m.replacement, " ")
}
