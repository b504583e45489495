package main

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"slices"
	"unicode/utf8"

	"github.com/linattn/linattn/cmd/linattn/internal/conversation"
	"github.com/linattn/linattn/model"
	"github.com/linattn/linattn/nn"
	"github.com/linattn/linattn/tokenizer"
)

// generateFlags are the flags of the generate command. Most have no default of their own: what is
// not given comes from the model's folder, or from the saved conversation.
type generateFlags struct {
	set *flag.FlagSet

	tokens   int
	sampling model.Sampling
	think    bool
	workers  int
	state    string
	noStdin  bool
	adapter  string

	// These last for a whole conversation.
	raw       bool
	system    string
	precision string
}

func newGenerateFlags() *generateFlags {
	set := flag.NewFlagSet("generate", flag.ContinueOnError)
	f := &generateFlags{set: set}
	f.defineSampling()
	defineAdapter(set, &f.adapter)
	set.IntVar(&f.tokens, "tokens", 4096, "the most tokens in an answer")
	set.BoolVar(&f.think, "think", false,
		"have the model think first, or with -think=false not (default: the chat template's choice)")
	set.IntVar(&f.workers, "workers", 0, "the most goroutines to run on (default all cores)")
	set.StringVar(&f.state, "state", "", "resume the conversation in this `file`, and save it there")
	set.BoolVar(&f.noStdin, "no-stdin", false, "do not read the input, which is otherwise part of the prompt")
	set.BoolVar(&f.raw, "raw", false, "continue the prompt as it is, with no chat template")
	set.StringVar(&f.system, "system", "", "the chat's system `message`")
	set.StringVar(&f.precision, "precision", nn.Float32.String(),
		"multiply in this `type`: float32, bfloat16, int8 or int4. A quantised file defaults to int8")
	return f
}

func (f *generateFlags) given(name string) bool { return anySet(f.set, name) != "" }

// check refuses the values that are wrong whatever the folder holds.
func (f *generateFlags) check() error {
	switch {
	case f.tokens < 1:
		return fmt.Errorf("-tokens is %d, want at least 1", f.tokens)
	case f.given("state") && f.state == "":
		return errors.New("-state is empty, want a file's name")
	case !utf8.ValidString(f.system):
		return errors.New("-system is not valid UTF-8")
	}
	if _, err := precisionNamed(f.precision); err != nil {
		return err
	}
	return f.sampling.Check()
}

// newRecord returns a conversation that has not begun.
func (f *generateFlags) newRecord(tok *tokenizer.Tokenizer) conversation.Record {
	transcript := conversation.Transcript{Precision: f.precision, Raw: f.raw || !tok.HasChatTemplate()}
	if f.system != "" {
		transcript.Messages = []tokenizer.Message{{Role: "system", Content: f.system}}
	}
	return conversation.Record{Transcript: transcript}
}

// checkSaved refuses a flag that contradicts a saved conversation.
func (f *generateFlags) checkSaved(saved conversation.Transcript) error {
	conflict := func(name string, savedValue any) error {
		return fmt.Errorf("it began with -%s=%#v; leave that flag out, or start another file", name, savedValue)
	}
	switch {
	case f.given("precision") && f.precision != saved.Precision:
		return conflict("precision", saved.Precision)
	case f.given("raw") && f.raw != saved.Raw:
		return conflict("raw", saved.Raw)
	case f.given("system") && f.system != saved.System():
		return conflict("system", saved.System())
	}
	return nil
}

// templateVariables returns what the flags tell the chat template. It refuses a flag that the conversation
// has no template for, or that its template would ignore.
func (f *generateFlags) templateVariables(
	tok *tokenizer.Tokenizer, t conversation.Transcript,
) (map[string]any, error) {
	if t.Raw && (f.system != "" || f.given("think")) {
		return nil, errors.New("-system and -think need a chat template: the folder has none, or -raw is set")
	}
	if !f.given("think") {
		return nil, nil
	}

	thinking := func(enabled bool) map[string]any { return map[string]any{"enable_thinking": enabled} }
	trial := []tokenizer.Message{{Role: "user", Content: "Hello."}}
	with, withErr := tok.EncodeChat(trial, tokenizer.ChatOptions{Variables: thinking(true)})
	without, withoutErr := tok.EncodeChat(trial, tokenizer.ChatOptions{Variables: thinking(false)})
	if err := cmp.Or(withErr, withoutErr); err != nil {
		return nil, err
	}
	if slices.Equal(with, without) {
		return nil, errors.New("-think would change nothing: the chat template does not use enable_thinking")
	}
	return thinking(f.think), nil
}
