package tokenizer

import "strings"

// isLlama reports whether transformers loads a folder with its LlamaTokenizer, as it does Llama 2's and
// Mistral's vocabularies. Some byte-level folders name that class by mistake, and transformers knows it.
func isLlama(file *tokenizerFile, config *config) bool {
	isByteLevel := file.PreTokenizer.count("ByteLevel")+file.Decoder.count("ByteLevel") > 0
	return strings.TrimSuffix(config.Class, "Fast") == "LlamaTokenizer" && !isByteLevel
}

// rebuildAsLlama does what LlamaTokenizer does. It keeps the file's tokens, merges and post-processor,
// and puts its own components in place of the others.
func rebuildAsLlama(file *tokenizerFile, config *config) {
	const space = "▁"
	file.Normalizer = nil
	file.Model = bpeFile{Vocabulary: file.Model.Vocabulary, Merges: file.Model.Merges, ByteFallback: true}
	if config.AddedTokens != nil {
		file.AddedTokens = nil
	}

	scheme := prependFirst
	switch {
	case !isOn(config.AddPrefixSpace):
		scheme = prependNever
	case config.Legacy:
		scheme = prependAlways
	}
	file.PreTokenizer = sequence{{Type: "Metaspace", Replacement: space, PrependScheme: scheme, Split: new(false)}}

	file.Decoder = sequence{
		{Type: "Replace", Pattern: pattern{String: space}, Content: " "},
		{Type: "ByteFallback"},
		{Type: "Fuse"},
	}
	if scheme != prependNever {
		file.Decoder = append(file.Decoder, component{Type: "Strip", Content: " ", Start: 1})
	}

	config.nameByDefault("unk_token", "<unk>")
	config.nameByDefault("bos_token", "<s>")
	config.nameByDefault("eos_token", "</s>")
}
