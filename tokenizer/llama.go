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
	file.PreTokenizer = piecePreTokenizer(scheme)

	file.Decoder = pieceDecoder(scheme != prependNever)

	config.nameByDefault("unk_token", "<unk>")
	config.nameByDefault("bos_token", "<s>")
	config.nameByDefault("eos_token", "</s>")
}

// visibleSpace is how SentencePiece spells a space.
const visibleSpace = "▁"

// pieceDecoder returns SentencePiece's decoder, for a tokenizer that puts a space before a text or does not.
func pieceDecoder(addsSpace bool) sequence {
	steps := sequence{
		{Type: "Replace", Pattern: pattern{String: visibleSpace}, Content: " "},
		{Type: "ByteFallback"},
		{Type: "Fuse"},
	}
	if addsSpace {
		steps = append(steps, component{Type: "Strip", Content: " ", Start: 1})
	}
	return steps
}

// piecePreTokenizer returns the step that shows spaces, and leaves the text in one piece.
func piecePreTokenizer(scheme string) sequence {
	return sequence{{Type: "Metaspace", Replacement: visibleSpace, PrependScheme: scheme, Split: new(false)}}
}
