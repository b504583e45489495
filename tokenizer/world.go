package tokenizer

import (
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

// worldEnd is the id that ends a text for RWKV. The vocabulary's file starts after it.
const worldEnd = 0

// readWorld reads RWKV's World vocabulary.
func readWorld(file storedFile, config *config) (*Tokenizer, error) {
	v, err := readLines(file, parseWorldLine)
	if err != nil {
		return nil, err
	}
	t, err := newWorld(v, config)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", file, err)
	}
	return t, nil
}

func newWorld(v *vocabulary, config *config) (*Tokenizer, error) {
	if err := v.addWithStatedIDs(config); err != nil {
		return nil, err
	}
	config.nameByDefault("bos_token", "<|rwkv_tokenizer_end_of_text|>")
	beginning := config.named["bos_token"]
	if _, isKnown := v.idOf(beginning.Content); !isKnown {
		v.addAt(worldEnd, beginning)
	}
	for _, token := range config.specialTokens() {
		// The published configs name "\n\n" as eos_token, for which their Python class makes up a new id that
		// no model was trained on. Here it stays the ordinary token that it is to RWKV's own code.
		_, isOrdinary := v.model[token.Content]
		if !isOrdinary || strings.TrimSpace(token.Content) != "" {
			v.addSpecial(token)
		}
	}

	t, err := v.tokenizer(normalizer{}, config)
	if err != nil {
		return nil, err
	}
	if !slices.Contains(t.endTokens, worldEnd) {
		t.endTokens = append(t.endTokens, worldEnd)
	}
	if id, ok := v.idOf(beginning.Content); ok && config.AddBeginning {
		t.frame.before = []int{id}
	}
	t.model = greedy{tokens: newPrefixSet(v.ordinaryTokens(t.isSpecial))}
	return t, nil
}

// parseWorldLine reads an id, a literal of Python, and the literal's length in bytes.
func parseWorldLine(line string) (token string, id int, ok bool) {
	first, rest, _ := strings.Cut(line, " ")
	space := strings.LastIndexByte(rest, ' ')
	id, err := strconv.Atoi(first)
	if err != nil || space < 0 {
		return "", 0, false
	}
	token, ok = unquotePython(rest[:space])
	return token, id, ok && rest[space+1:] == strconv.Itoa(len(token))
}

// unquotePython reads a str or a bytes as repr writes it. \xE9 is a character in a str, and a byte in a bytes.
func unquotePython(literal string) (string, bool) {
	literal, isBytes := strings.CutPrefix(literal, "b")
	if len(literal) < 2 || !strings.ContainsAny(literal[:1], `'"`) || !strings.HasSuffix(literal, literal[:1]) {
		return "", false
	}
	quote := literal[0]
	var text []byte
	for rest := literal[1 : len(literal)-1]; rest != ""; {
		r, isWide, tail, err := strconv.UnquoteChar(rest, quote)
		switch {
		case err != nil || isBytes && isWide:
			return "", false
		case isBytes:
			text = append(text, byte(r))
		default:
			text = utf8.AppendRune(text, r)
		}
		rest = tail
	}
	return string(text), true
}

// greedy is the model that always takes the longest token. It has one for every byte.
type greedy struct{ tokens *prefixSet[int] }

func (g greedy) appendWord(ids []int, word string, _ *merger) []int {
	for word != "" {
		id, length := g.tokens.longest(word)
		ids = append(ids, id)
		word = word[length:]
	}
	return ids
}

func (greedy) hasEveryByte() bool   { return true }
func (greedy) describe(w io.Writer) { fmt.Fprintln(w, "greedy") }
