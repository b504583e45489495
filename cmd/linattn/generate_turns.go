package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/linattn/linattn/cmd/linattn/internal/cancellable"
	"github.com/linattn/linattn/cmd/linattn/internal/conversation"
	"github.com/linattn/linattn/model"
	"github.com/linattn/linattn/tokenizer"
)

// errUnsaved is wrapped by the error for a conversation that has changed, and whose file has not.
var errUnsaved = errors.New("it cannot be saved")

func (s *session) answerOnce(ctx context.Context, prompt string) error {
	if err := s.checkPrompt(prompt); err != nil {
		return err
	}
	talk, err := s.load(ctx)
	if err != nil {
		return err
	}
	// A file or a pipe gets exactly the answer, and the report still starts on a line of its own.
	lineEnd := s.err
	if s.outIsTerminal {
		lineEnd = s.out
	}
	return s.takeTurn(ctx, talk, prompt, lineEnd)
}

// takeTurn streams the answer to a prompt, ends its last line on lineEnd, and saves the conversation.
func (s *session) takeTurn(
	ctx context.Context, talk *conversation.Conversation, prompt string, lineEnd io.Writer,
) error {
	ctx, stop := catch(ctx, os.Interrupt)
	defer stop()
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)

	p := printer{out: cancellable.Writer(ctx, s.out), err: cancellable.Writer(ctx, s.err)}
	listen := func(piece tokenizer.AnswerText) error {
		err := p.print(piece)
		if err != nil {
			s.awaitCause(ctx, cancel)
		}
		return err
	}
	progress := s.newProgressLine("Reading the prompt")
	answer, err := talk.Ask(model.WithProgress(ctx, progress.show), listen, prompt)
	progress.erase()
	p.endThinking()
	if errors.Is(err, context.Canceled) {
		fmt.Fprintln(p.err, "Interrupted. The prompt is not part of the conversation.")
		return context.Cause(ctx)
	}
	if err != nil {
		return err
	}

	if answer.Content != "" && !strings.HasSuffix(answer.Content, "\n") {
		fmt.Fprintln(cancellable.Writer(ctx, lineEnd))
	}
	fmt.Fprintln(p.err, s.describe(answer))
	if err := s.save(talk); err != nil {
		return err
	}
	if answer.End == conversation.OutOfPositions {
		return errors.New("the answer is cut short: the conversation fills all of the model's positions")
	}
	return context.Cause(ctx)
}

// awaitCause is for an output that has failed. What closed it may also be sending a signal, and the answer
// so far must be saved whichever of the two is noticed first.
func (s *session) awaitCause(ctx context.Context, cancel context.CancelCauseFunc) {
	select {
	case <-ctx.Done():
	case <-time.After(100 * time.Millisecond):
		if s.outIsTerminal {
			cancel(errHungUp)
		}
	}
}

func (s *session) save(talk *conversation.Conversation) error {
	if s.file == nil {
		return nil
	}
	if err := s.file.Save(talk); err != nil {
		return s.aboutState(fmt.Errorf("%w: %w", errUnsaved, err))
	}
	return nil
}

// A printer writes an answer's content to stdout. It writes the thinking to stderr, between two marks,
// since a terminal shows both.
type printer struct {
	out, err   io.Writer
	isThinking bool
}

func (p *printer) print(piece tokenizer.AnswerText) error {
	if piece.Thinking != "" {
		if !p.isThinking {
			fmt.Fprintln(p.err, "[thinking]")
			p.isThinking = true
		}
		fmt.Fprint(p.err, piece.Thinking)
	}
	if piece.Content == "" {
		return nil
	}
	p.endThinking()
	_, err := io.WriteString(p.out, piece.Content)
	return err
}

func (p *printer) endThinking() {
	if p.isThinking {
		fmt.Fprintln(p.err, "\n[end of thinking]")
		p.isThinking = false
	}
}

// describe returns the line that follows an answer on stderr.
func (s *session) describe(a conversation.Answer) string {
	line := "Prompt: " + counted(a.PromptTokens, "token")
	if len(a.Tokens) > 0 {
		line += rate(a.PromptTokens, a.First.Sub(a.Asked))
	}
	line += ". Answer: " + counted(len(a.Tokens), "token")
	steps := len(a.Tokens) - 1 // The first token comes from reading the prompt.
	line += rate(steps, a.Last.Sub(a.First)) + "."

	if sampling := s.speaker.Sampling; sampling.Temperature > 0 {
		line += fmt.Sprintf(" Seed: %d.", sampling.Seed)
	}
	switch a.End {
	case conversation.AtStopString:
		line += " Stopped by a stop string."
	case conversation.AtLimit:
		line += " Stopped by -tokens."
	case conversation.Interrupted:
		line += " Interrupted."
	}
	return line
}

// counted returns a number with its noun, as in "1 token" and "2 tokens".
func counted(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

func rate(tokens int, elapsed time.Duration) string {
	if elapsed <= 0 {
		return ""
	}
	return fmt.Sprintf(", %.1f tokens/s", float64(tokens)/elapsed.Seconds())
}
