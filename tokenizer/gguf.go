package tokenizer

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/linattn/linattn/internal/checkpoint/gguf"
)

// These are the values in tokenizer.ggml.token_type.
const (
	normalType = 1 + iota
	unknownType
	controlType
	userDefinedType
	unusedType // pads the vocabulary
	byteType
)

// A ggufVocabulary is the tokenizer in a GGUF file. Its keys are those under "tokenizer.ggml.".
type ggufVocabulary struct {
	*gguf.Keys
	tokens []string
	types  []float64
	config *config // names the special tokens
}

// ggufModels read each value of tokenizer.ggml.model. They also say whether a text starts with the beginning
// token if no key says so.
var ggufModels = map[string]func(*ggufVocabulary) (t *Tokenizer, begins bool, err error){
	"gpt2":  (*ggufVocabulary).byteLevel,
	"llama": (*ggufVocabulary).sentencePiece,
	"rwkv":  (*ggufVocabulary).world,
}

func readGGUF(file *gguf.File) (*Tokenizer, error) {
	v := &ggufVocabulary{Keys: file.Keys("tokenizer.ggml."), config: newConfig()}
	read := ggufModels[v.String("model", "")]
	if read == nil {
		v.Refuse("model", "want a tokenizer of one of the kinds %v", slices.Sorted(maps.Keys(ggufModels)))
	}
	v.readTokens()
	v.refuseOtherRules()
	if err := v.Err(); err != nil {
		return nil, err
	}

	t, begins, err := read(v)
	if err != nil {
		return nil, err
	}
	t.frame = frame{before: v.framing("bos", begins), after: v.framing("eos", false)}
	t.endTokens, err = file.EndTokens()
	if err != nil {
		return nil, err
	}
	keys := file.Keys("tokenizer.")
	t.chat = newChatTemplate(ggufTemplates(keys), v.config)
	return t, cmp.Or(v.Err(), keys.Err())
}

func (v *ggufVocabulary) readTokens() {
	v.tokens, v.types = v.Strings("tokens"), v.Floats("token_type")
	if len(v.tokens) == 0 || len(v.tokens) > mostTokens {
		v.Refuse("tokens", "want from 1 to %d tokens", mostTokens)
	}
	if !v.Has("token_type") {
		v.types = slices.Repeat([]float64{normalType}, len(v.tokens))
	}
	if len(v.types) != len(v.tokens) {
		v.Refuse("token_type", "want one for each of the %d tokens", len(v.tokens))
	}
}

// refuseOtherRules refuses the keys that would change the ids, and are not followed.
func (v *ggufVocabulary) refuseOtherRules() {
	flags := []string{"normalizer.lowercase", "normalizer.strip_accents", "remove_extra_whitespaces", "dna_auto_tags"}
	for _, key := range flags {
		if v.Bool(key, false) {
			v.Refuse(key, "want false: it is not supported")
		}
	}
	if len(v.Floats("precompiled_charsmap")) > 0 {
		v.Refuse("precompiled_charsmap", "want no such key: it is not supported")
	}
}

// framing returns the beginning token or the end token, if every text gets it.
func (v *ggufVocabulary) framing(name string, byDefault bool) []int {
	key := name + "_token_id"
	if !v.Bool("add_"+name+"_token", byDefault && v.Has(key)) {
		return nil
	}
	id := v.Int(key, len(v.tokens))
	if id >= len(v.tokens) {
		v.Refuse(key, "want one of the %d tokens", len(v.tokens))
	}
	return []int{id}
}

// ggufSpecialTokens maps the keys of the special tokens to the names that a template knows them by.
var ggufSpecialTokens = map[string]string{
	"bos_token_id":       "bos_token",
	"eos_token_id":       "eos_token",
	"unknown_token_id":   "unk_token",
	"padding_token_id":   "pad_token",
	"seperator_token_id": "sep_token", // GGUF spells it so.
	"mask_token_id":      "mask_token",
}

// bpeTokenizer gives a tokenizer.json the vocabulary's tokens, and reads it.
func (v *ggufVocabulary) bpeTokenizer(file *tokenizerFile) (*Tokenizer, error) {
	file.Model.Vocabulary = v.ids()
	for id, token := range v.tokens {
		if kind := v.types[id]; kind == unknownType || kind == controlType || kind == userDefinedType {
			file.AddedTokens = append(file.AddedTokens, addedToken{Content: token, Special: kind != userDefinedType})
		}
	}
	t, err := file.tokenizer(v.config)

	// These are named last, so that only its type makes a token special. The converter takes some ids from a model's
	// config, whose defaults may be those of ordinary tokens.
	for key, name := range ggufSpecialTokens {
		if id := v.Int(key, len(v.tokens)); id < len(v.tokens) {
			v.config.named[name] = addedToken{Content: v.tokens[id]}
		}
	}
	return t, err
}

// ids returns the id of each token that is in use.
func (v *ggufVocabulary) ids() map[string]int {
	ids := make(map[string]int, len(v.tokens))
	for id, token := range v.tokens {
		if v.types[id] != unusedType && token != "" {
			ids[token] = id
		}
	}
	return ids
}

// world reads RWKV's vocabulary, whose tokens are what Python writes between the quotes of a bytes.
func (v *ggufVocabulary) world() (t *Tokenizer, begins bool, err error) {
	words := newVocabulary(map[string]int{})
	for id, literal := range v.tokens {
		if v.types[id] != normalType {
			continue
		}
		token, ok := unquotePython("b'" + literal + "'")
		if !ok {
			token, ok = unquotePython(`b"` + literal + `"`)
		}
		if !ok || token == "" {
			return nil, false, fmt.Errorf("token %d, %.40q, is not spelled as Python spells bytes", id, literal)
		}
		if err := checkToken(token, id); err != nil {
			return nil, false, err
		}
		words.model[token] = id
	}
	if err := words.checkEveryByte(); err != nil {
		return nil, false, fmt.Errorf("it %w", err)
	}
	t, err = newWorld(words, v.config)
	v.config.named["eos_token"] = v.config.named["bos_token"]
	return t, false, err
}

func ggufTemplates(keys *gguf.Keys) templateSource {
	source := templateSource{}
	// In place of a template, a file may have the name of one that is built into llama.cpp.
	if text := keys.String("chat_template", ""); strings.Contains(text, "{") {
		source.add(defaultTemplate, text)
	}
	source.add(toolTemplate, keys.String("chat_template."+toolTemplate, ""))
	return source
}
