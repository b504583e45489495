package mutation

// These faults are in the generate command.
func init() {
	faults = append(faults, []fault{
		{
			name:  "chat resumes from a past that was rewritten",
			file:  "cmd/linattn/internal/conversation/turn.go",
			right: "commonLength(history, c.transcript.Tokens) < seen",
			wrong: "len(history) < seen",
			pkg:   "cmd/linattn",
			test:  "TestStateIsReadAgainIfTheTemplateRewritesThePast",
		},
		{
			name:  "Ctrl-C during a short prompt saves it",
			file:  "cmd/linattn/internal/conversation/answer.go",
			right: "ctx.Err() != nil && len(a.Tokens) == 0",
			wrong: "errors.Is(err, context.Canceled) && len(a.Tokens) == 0",
			pkg:   "cmd/linattn/internal/conversation",
			test:  "TestAFailedTurnLeavesTheConversationAsItWas",
		},
	}...)
}
