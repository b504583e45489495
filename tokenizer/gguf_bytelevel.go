package tokenizer

import (
	"maps"
	"slices"
)

// A cutting is all that a byte-level tokenizer has beside its tokens and merges. A GGUF file has only its name.
type cutting struct {
	patterns     []string // Each cuts the words of the one before.
	ignoreMerges bool
	begins       bool // A text starts with the beginning token, unless the file says otherwise.
}

// These are the parts that the patterns of most vocabularies since GPT-4 are made of.
const (
	contraction = `(?i:'s|'t|'re|'ve|'m|'ll|'d)`
	wordLead    = `[^\r\n\p{L}\p{N}]?`
	spaces      = `\s*[\r\n]+|\s+(?!\S)|\s+`
	capitals    = `[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]`
	smalls      = `[\p{Ll}\p{Lm}\p{Lo}\p{M}]`
)

const (
	gpt4Words   = contraction + `|` + wordLead + `\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*|` + spaces
	qwen2Words  = contraction + `|` + wordLead + `\p{L}+|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n]*|` + spaces
	qwen35Words = contraction + `|` + wordLead + `[\p{L}\p{M}]+|\p{N}| ?[^\s\p{L}\p{M}\p{N}]+[\r\n]*|` + spaces
	tekkenWords = wordLead + capitals + `*` + smalls + `+|` + wordLead + capitals + `+` + smalls + `*` +
		`|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n/]*|` + spaces
	gpt4oWords = wordLead + capitals + `*` + smalls + `+` + contraction + `?` +
		`|` + wordLead + capitals + `+` + smalls + `*` + contraction + `?` +
		`|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n/]*|` + spaces
)

var (
	gpt2Cutting   = cutting{patterns: []string{gpt2Words}}
	digitsCutting = cutting{patterns: []string{`\p{N}`, gpt2Words}}
	gpt4Cutting   = cutting{patterns: []string{gpt4Words}}
	llama3Cutting = cutting{patterns: []string{gpt4Words}, ignoreMerges: true, begins: true}
	qwen2Cutting  = cutting{patterns: []string{qwen2Words}}
	tekkenCutting = cutting{patterns: []string{tekkenWords}, ignoreMerges: true, begins: true}
)

// cuttings are by the values of tokenizer.ggml.pre, and mean what they do in llama.cpp's llama-vocab.cpp.
var cuttings = map[string]cutting{
	"gpt-2":            gpt2Cutting,
	"mpt":              gpt2Cutting,
	"olmo":             gpt2Cutting,
	"smollm":           digitsCutting,
	"starcoder":        digitsCutting,
	"refact":           digitsCutting,
	"dbrx":             gpt4Cutting,
	"smaug-bpe":        gpt4Cutting,
	"llama-bpe":        llama3Cutting,
	"llama3":           llama3Cutting,
	"llama-v3":         llama3Cutting,
	"falcon3":          llama3Cutting,
	"falcon-h1":        llama3Cutting,
	"qwen2":            qwen2Cutting,
	"deepseek-r1-qwen": qwen2Cutting,
	"deepseek-coder":   {patterns: []string{`[\r\n]`, `\s?\p{L}+`, `\s?\p{P}+`, `[一-龥ࠀ-一가-퟿]+`, `\p{N}`}},
	"qwen35":           {patterns: []string{qwen35Words}},
	"tekken":           tekkenCutting,
	"pixtral":          tekkenCutting,
	"gpt-4o":           {patterns: []string{gpt4oWords}},
	"minimax-m2":       {patterns: []string{gpt4oWords}},
	"kimi-k2":          {patterns: []string{kimiWords}, ignoreMerges: true},
}

func (v *ggufVocabulary) byteLevel() (t *Tokenizer, begins bool, err error) {
	rules, isKnown := cuttings[v.String("pre", "")]
	if !isKnown {
		v.Refuse("pre", "want one of %v", slices.Sorted(maps.Keys(cuttings)))
	}
	merges := v.Strings("merges")
	if !v.Has("merges") || len(merges) > mostTokens {
		v.Refuse("merges", "want a list of up to %d", mostTokens)
	}
	if err := v.Err(); err != nil {
		return nil, false, err
	}

	file := &tokenizerFile{Decoder: sequence{{Type: "ByteLevel"}}}
	if v.Bool("normalizer.nfc", false) {
		file.Normalizer = sequence{{Type: "NFC"}}
	}
	for _, regex := range rules.patterns {
		split := component{Type: "Split", Pattern: pattern{Regex: regex}, Behavior: "Isolated"}
		file.PreTokenizer = append(file.PreTokenizer, split)
	}
	file.PreTokenizer = append(file.PreTokenizer, component{Type: "ByteLevel", UseRegex: new(false)})
	file.Model.IgnoreMerges = rules.ignoreMerges
	for _, merge := range merges {
		file.Model.Merges = append(file.Model.Merges, merge)
	}
	t, err = v.bpeTokenizer(file)
	return t, rules.begins, err
}
