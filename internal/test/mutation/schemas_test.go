package mutation

// These faults are in schemas and tool calls.
func init() {
	faults = append(faults, []fault{
		{
			name:  "long token overruns maxLength",
			file:  "internal/grammar/strings.go",
			right: "return int(q.most - at.count), at.phase",
			wrong: "return int(q.most), at.phase",
			pkg:   "internal/grammar",
			test:  "TestTokensInAString",
		},
		{
			name:  "prefixItems' repeats miscounted",
			file:  "internal/grammar/json.go",
			right: "count.most-len(items))",
			wrong: "count.most)",
			pkg:   "internal/grammar",
			test:  "TestRandomWalksMeetRandomSchemas",
		},
		{
			name:  "argument in XML loses its white space",
			file:  "internal/toolcall/tagged.go",
			right: "strings.TrimPrefix(text, before)",
			wrong: "strings.TrimLeft(text, before)",
			pkg:   "internal/toolcall",
			test:  "TestArgumentsInXMLKeepTheirTypesAndWhiteSpace",
		},
		{
			name:  "call inside the thinking is lost",
			file:  "internal/toolcall/parser.go",
			right: "part.Calls = p.endThinking(&thinking)",
			wrong: "p.endThinking(&thinking)",
			pkg:   "internal/toolcall",
			test:  "TestACallInsideTheThinkingIsNotLost",
		},
	}...)
}
