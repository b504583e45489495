package main

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/linattn/linattn/cmd/linattn/internal/conversation"
	"github.com/linattn/linattn/model"
	"github.com/linattn/linattn/tokenizer"
)

const generateHelp = `Usage: linattn generate DIR [PROMPT] [flags]

Generate answers a prompt with the language model in a transformers folder. With no
prompt it reads one from a pipe, or chats in a terminal. Only the answer goes to stdout.
Ctrl-C stops an answer, and Ctrl-D ends a chat.

Examples:
  linattn generate Qwen3.5-0.8B "Why is the sky blue?"
  linattn generate Qwen3.5-0.8B -precision int8 -system "Summarise this." < report.txt
  linattn generate Qwen3.5-0.8B -state chat.zip
`

func (c console) generate(args []string) error {
	f := newGenerateFlags()
	args, err := c.parse(f.set, generateHelp, args)
	if err != nil {
		return err
	}
	if len(args) < 1 || len(args) > 2 {
		return errors.New("generate takes a model's folder and at most one prompt, in quotes if it has spaces")
	}
	dir, prompts := args[0], args[1:]

	s, err := c.newSession(dir, f)
	if err != nil {
		return err
	}
	if s.file != nil {
		// Ctrl-C also ends a reader such as tee, and the answer so far must be saved all the same.
		surviveClosedPipes()
	}
	if len(prompts) == 0 && c.typing {
		return s.chat()
	}
	prompt, err := c.readPrompt(prompts)
	if err != nil {
		return err
	}
	return s.answerOnce(prompt)
}

// readPrompt returns the prompt among the arguments, or else all of the input. That is the same prompt
// whatever its byte-order mark and its line endings, and whether or not its last line has one.
func (c console) readPrompt(args []string) (string, error) {
	if len(args) > 0 {
		return args[0], nil
	}
	data, err := io.ReadAll(transform.NewReader(c.in, unicode.BOMOverride(transform.Nop)))
	if err != nil {
		return "", fmt.Errorf("the prompt cannot be read: %w", err)
	}
	text := strings.ReplaceAll(string(data), "\r\n", "\n")
	return strings.TrimSuffix(text, "\n"), nil
}

// A session is one run of the generate command.
type session struct {
	console
	dir     string
	flags   *generateFlags
	speaker conversation.Speaker // without its model, which is loaded last
	record  conversation.Record  // where the conversation starts
	file    *conversation.File   // nil without -state
}

// newSession reads and checks all but the weights, so that a mistake is reported before the long wait.
func (c console) newSession(dir string, f *generateFlags) (*session, error) {
	if err := f.check(); err != nil {
		return nil, err
	}
	tok, err := tokenizer.Load(dir)
	if err != nil {
		return nil, err
	}
	sampling, err := model.ReadSampling(dir, tok.EndTokens()...)
	if err != nil {
		return nil, err
	}

	s := &session{console: c, dir: dir, flags: f, record: f.newRecord(tok)}
	if f.state != "" {
		if err := s.openState(); err != nil {
			return nil, s.aboutState(err)
		}
	}
	variables, err := f.templateVariables(tok, s.record.Transcript)
	if err != nil {
		return nil, err
	}
	s.speaker = conversation.Speaker{
		Tokenizer: tok,
		Sampling:  f.override(sampling),
		Limit:     f.tokens,
		Variables: variables,
	}

	isGreedyByDefault := sampling.Temperature == 0 && !f.given("temperature")
	if name := anySet(f.set, "seed", "top-k", "top-p"); isGreedyByDefault && name != "" {
		fmt.Fprintf(c.err, "This model is greedy by default, so -%s matters only with a -temperature.\n", name)
	}
	return s, nil
}

func (s *session) openState() (err error) {
	s.file, err = conversation.Open(s.flags.state)
	if err != nil || s.file.Record == nil {
		return err
	}
	s.record = *s.file.Record
	return s.flags.checkSaved(s.record.Transcript)
}

func (s *session) aboutState(err error) error {
	return fmt.Errorf("-state %s: %w", s.flags.state, err)
}

// load loads the model, and gives it the state of the conversation.
func (s *session) load() (*conversation.Conversation, error) {
	precision, err := precisionNamed(s.record.Precision)
	if err != nil {
		return nil, s.aboutState(err)
	}
	progress := s.newProgressLine("Loading the model")
	speaker := s.speaker
	speaker.Model, err = model.Load(s.dir, model.Options{
		Precision: precision,
		Workers:   s.flags.workers,
		Progress:  progress.show,
	})
	progress.erase()
	if err != nil {
		return nil, err
	}
	resumed, err := conversation.Resume(speaker, s.record)
	if err != nil {
		return nil, s.aboutState(err)
	}
	return resumed, nil
}

func (s *session) checkPrompt(prompt string) error {
	if !utf8.ValidString(prompt) {
		return errors.New("the prompt is not valid UTF-8")
	}
	isEmpty := strings.TrimSpace(prompt) == ""
	if s.record.Raw {
		// White space is text like any other here, and a saved text can go on with no prompt at all.
		isEmpty = prompt == "" && len(s.record.Tokens) == 0
	}
	if isEmpty {
		return conversation.ErrEmptyPrompt
	}
	return nil
}
