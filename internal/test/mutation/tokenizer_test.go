package mutation

// These faults are in the tokenizer.
func init() {
	faults = append(faults, []fault{
		{
			name:  "outdated merge applied",
			file:  "tokenizer/merge.go",
			right: "!ok || found.rank != best.rank()",
			wrong: "!ok",
			pkg:   "tokenizer",
			test:  "TestMergesGoByRank",
		},
		{
			name:  "template pieces a special token together",
			file:  "tokenizer/chat.go",
			right: "return strictIDs, nil",
			wrong: "return ids, nil",
			pkg:   "tokenizer",
			test:  "TestMessagesMakeNoSpecialTokens",
		},
		{
			name:  "stream splits a character",
			file:  "tokenizer/decode.go",
			right: "Transform(text, data, false)",
			wrong: "Transform(text, data, true)",
			pkg:   "tokenizer",
			test:  "TestDecoderWaitsForWholeCharacters",
		},
	}...)
}
