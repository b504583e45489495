package mutation

// These faults are in the generate command.
func init() {
	faults = append(faults, []fault{
		{
			name:  "chat resumes from a past that was rewritten",
			file:  "cmd/linattn/internal/conversation/conversation.go",
			right: "commonLength(history, c.transcript.Tokens) < seen",
			wrong: "len(history) < seen",
			pkg:   "cmd/linattn",
			test:  "TestStateIsReadAgainIfTheTemplateRewritesThePast",
		},
	}...)
}
