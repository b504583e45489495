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
			right: "offset == 0 || t.added.mayOpenSpecial(r)",
			wrong: "t.added.mayOpenSpecial(r)",
			pkg:   "tokenizer",
			test:  "TestToolsMakeNoSpecialTokens",
		},
		{
			name:  "closing tag leaks into the thinking",
			file:  "tokenizer/thinking.go",
			right: "withoutPartial(s.held, s.tags.closing)",
			wrong: "s.held",
			pkg:   "tokenizer",
			test:  "TestThinkingIsKeptApart",
		},
		{
			name:  "template's text grows over a value that shares it",
			file:  "internal/jinja/text.go",
			right: "last >= b.shared",
			wrong: "last >= 0",
			pkg:   "internal/jinja",
			test:  "TestAccumulatingLeavesEarlierSpansAlone",
		},
		{
			name:  "stream splits a character",
			file:  "tokenizer/decode.go",
			right: "Transform(text, d.pending, false)",
			wrong: "Transform(text, d.pending, true)",
			pkg:   "tokenizer",
			test:  "TestDecoderWaitsForWholeCharacters",
		},
	}...)
}
