package mutation

// These faults are in the server.
func init() {
	faults = append(faults, []fault{
		{
			name:  "a name that resolves to loopback is served",
			file:  "engine/openai/guard.go",
			right: "!namesLoopback(r.Host)",
			wrong: "false",
			pkg:   "engine/openai",
			test:  "TestWebPagesOfOtherOrigins",
		},
		{
			name:  "two keys share a cache",
			file:  "engine/openai/guard.go",
			right: "string(key[:]) + string(salted[:])",
			wrong: "string(key[:0]) + string(salted[:])",
			pkg:   "engine/openai",
			test:  "TestKeysAndSaltsShareNoCache",
		},
		{
			name:  "a template's variable becomes a special token",
			file:  "engine/openai/chat.go",
			right: "UserVariables: variables",
			wrong: "Variables: variables",
			pkg:   "engine/openai",
			test:  "TestNothingInAChatBecomesASpecialToken",
		},
		{
			name:  "the order of a tool's keys misses the cache",
			file:  "engine/openai/tools.go",
			right: "f.Parameters = canonical(f.Parameters)",
			wrong: "",
			pkg:   "engine/openai",
			test:  "TestTheOrderOfToolsKeysDoesNotMatter",
		},
	}...)
}
