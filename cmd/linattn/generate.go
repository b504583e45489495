package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"unicode/utf8"

	"github.com/linattn/linattn/cmd/linattn/internal/cancellable"
	"github.com/linattn/linattn/cmd/linattn/internal/conversation"
	"github.com/linattn/linattn/internal/checkpoint"
	"github.com/linattn/linattn/model"
	"github.com/linattn/linattn/tokenizer"
)

const generateHelp = `Usage: linattn generate MODEL [PROMPT] [flags]

Generate answers a prompt with a language model. MODEL is a transformers folder, a GGUF file,
or a hub id with an optional @revision, and a tag such as :Q4_K_M for a GGUF file. Piped text goes
before the prompt. With neither, it chats in the terminal. The answer goes to stdout, and any
thinking to stderr. Ctrl-C stops an answer.

Examples:
  linattn generate HuggingFaceTB/SmolLM2-135M-Instruct "Why is the sky blue?"
  linattn generate Qwen/Qwen3.5-0.8B -precision int8 "Summarise this." < report.txt
  linattn generate Qwen/Qwen3.5-0.8B -state chat.zip
`

func (c console) generate(args []string) error {
	f := newGenerateFlags()
	args, err := c.parse(f.set, generateHelp, args)
	if err != nil {
		return err
	}
	if len(args) < 1 || len(args) > 2 {
		return errors.New("generate takes a model and at most one prompt, in quotes if it has spaces")
	}
	if err := f.check(); err != nil {
		return err
	}
	if f.noStdin {
		c.in = strings.NewReader("")
	}
	if len(args) == 1 && isTerminal(c.in) {
		return c.runSession(args[0], f, (*session).chat)
	}

	// The input comes before the lock on the state, since the command that writes it may need that lock.
	prompt, err := c.readPrompt(args[1:])
	if err != nil {
		return err
	}
	return c.runSession(args[0], f, func(s *session, ctx context.Context) error { return s.answerOnce(ctx, prompt) })
}

// A session is one run of the generate command.
type session struct {
	console
	files   modelFiles
	watch   checkpoint.Watch // from before the tokenizer was read
	flags   *generateFlags
	speaker conversation.Speaker // without its model, which is loaded last
	record  conversation.Record  // where the conversation starts
	file    *conversation.File   // nil without -state
}

// runSession reads and checks all but the weights, so that a mistake is reported before the long wait.
// It then calls converse, with a context that SIGTERM and SIGHUP cancel.
func (c console) runSession(name string, f *generateFlags, converse func(*session, context.Context) error) error {
	files, err := c.findModelFiles(name, f.adapter)
	if err != nil {
		return err
	}
	s := &session{console: c, files: files, watch: checkpoint.NewWatch(files.tokenizer), flags: f}
	if err := s.readSettings(); err != nil {
		return err
	}

	ctx, stop := catch(context.Background(), endingSignals()...)
	defer stop()
	if f.state != "" {
		// Ctrl-C also ends a reader such as tee, and the answer so far must be saved all the same.
		surviveClosedPipes()
		if err := s.openState(ctx); err != nil {
			return s.aboutState(err)
		}
		defer s.file.Close()
		if err := s.adoptState(); err != nil {
			return s.aboutState(err)
		}
	}
	s.speaker.Variables, err = f.templateVariables(s.speaker.Tokenizer, s.record.Transcript)
	if err != nil {
		return err
	}
	return converse(s, ctx)
}

// readSettings sets up a conversation that has not begun, from the model's folder and the flags.
func (s *session) readSettings() error {
	tok, err := tokenizer.Load(s.files.tokenizer)
	if err != nil {
		return err
	}
	sampling, err := model.ReadSampling(s.files.dir, tok.EndTokens()...)
	if err != nil {
		return err
	}
	if !s.flags.given("precision") {
		precision, err := defaultPrecision(s.files.dir)
		if err != nil {
			return err
		}
		s.flags.precision = precision.String()
	}
	s.record = s.flags.newRecord(tok)
	s.speaker = conversation.Speaker{Tokenizer: tok, Sampling: s.flags.override(sampling), Limit: s.flags.tokens}

	isGreedyByDefault := sampling.Temperature == 0 && !s.flags.given("temperature")
	if name := anySet(s.flags.set, "seed", "top-k", "top-p", "min-p"); isGreedyByDefault && name != "" {
		fmt.Fprintf(s.err, "This model is greedy by default, so -%s matters only with a -temperature.\n", name)
	}
	return s.speaker.Sampling.Check()
}

func (s *session) openState(ctx context.Context) (err error) {
	s.file, err = conversation.Open(ctx, s.flags.state, func() {
		fmt.Fprintf(s.err, "Waiting for another command that is using %s.\n", s.flags.state)
	})
	return err
}

// adoptState starts from the saved conversation, if there is one.
func (s *session) adoptState() error {
	if saved := s.file.Record; saved != nil {
		if err := s.flags.checkSaved(saved.Transcript); err != nil {
			return err
		}
		s.record = *saved
	}
	return s.record.Adopt(s.speaker.Tokenizer)
}

func (s *session) aboutState(err error) error {
	return fmt.Errorf("-state %s: %w", s.flags.state, err)
}

// load loads the model, and gives it the state of the conversation. Any signal abandons that.
func (s *session) load(ctx context.Context) (*conversation.Conversation, error) {
	ctx, stop := catch(ctx, os.Interrupt)
	defer stop()
	precision, err := precisionNamed(s.record.Precision)
	if err != nil {
		return nil, s.aboutState(err)
	}
	speaker := s.speaker
	speaker.Model, err = cancellable.Do(ctx, func() (*model.Model, error) {
		return s.loadModel(s.files, precision, s.flags.workers)
	})
	if err != nil {
		return nil, err
	}
	if err := s.watch.CheckCompanions(); err != nil {
		return nil, err
	}
	resumed, err := conversation.Resume(speaker, s.record)
	if err != nil {
		return nil, s.aboutState(err)
	}
	if s.file != nil && s.file.Record != nil {
		fmt.Fprintf(s.err, "Resumed %s, which has %s.\n", s.flags.state, describeLength(s.record.Transcript))
	}
	return resumed, context.Cause(ctx)
}

func describeLength(t conversation.Transcript) string {
	if t.Raw {
		return counted(len(t.Tokens), "token")
	}
	return counted(len(t.Messages), "message")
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
