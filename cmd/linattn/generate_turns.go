package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"time"

	"github.com/linattn/linattn/cmd/linattn/internal/conversation"
	"github.com/linattn/linattn/model"
)

// errInterrupted means that Ctrl-C has stopped a turn, and that this has been reported.
var errInterrupted = errors.New("interrupted")

// statusInterrupted is the exit status that shells report for a program that Ctrl-C has ended.
const statusInterrupted = 130

func (s *session) answerOnce(prompt string) error {
	if err := s.checkPrompt(prompt); err != nil {
		return err
	}
	talk, err := s.load()
	if err != nil {
		return err
	}
	// A file or a pipe gets exactly the answer, and the report still starts on a line of its own.
	lineEnd := s.err
	if isTerminal(s.out) {
		lineEnd = s.out
	}
	return s.takeTurn(talk, prompt, lineEnd)
}

// chat answers each line that is typed, until the input ends.
func (s *session) chat() error {
	talk, err := s.load()
	if err != nil {
		return err
	}
	fmt.Fprintln(s.err, "Ctrl-C stops an answer, and Ctrl-D ends the chat.")
	input := bufio.NewReader(s.in)
	for {
		fmt.Fprint(s.err, "> ")
		line, err := input.ReadString('\n')
		if errors.Is(err, io.EOF) {
			fmt.Fprintln(s.err)
			return nil
		}
		if err != nil {
			return err
		}

		prompt := strings.TrimRight(line, "\r\n")
		if prompt == "" {
			continue
		}
		if err := s.checkPrompt(prompt); err != nil {
			fmt.Fprintln(s.err, "linattn:", err)
			continue
		}
		if err := s.takeTurn(talk, prompt, s.out); err != nil && !errors.Is(err, errInterrupted) {
			return err
		}
	}
}

// takeTurn streams the answer to a prompt, ends its last line on lineEnd, and saves the conversation.
func (s *session) takeTurn(talk *conversation.Conversation, prompt string, lineEnd io.Writer) error {
	// Ctrl-C is caught until the turn has been saved, so a second one cannot lose it.
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()

	progress := s.newProgressLine("Reading the prompt")
	answer, err := talk.Ask(model.WithProgress(ctx, progress.show), s.out, prompt)
	progress.erase()
	if errors.Is(err, context.Canceled) {
		fmt.Fprintln(s.err, "Interrupted. The prompt is not part of the conversation.")
		return errInterrupted
	}
	if err != nil {
		return err
	}
	if answer.Text != "" && !strings.HasSuffix(answer.Text, "\n") {
		fmt.Fprintln(lineEnd)
	}
	fmt.Fprintln(s.err, s.describe(answer))

	if s.file != nil {
		if err := s.file.Save(talk); err != nil {
			return s.aboutState(err)
		}
	}
	switch answer.End {
	case conversation.Interrupted:
		return errInterrupted
	case conversation.OutOfPositions:
		return errors.New("the answer is cut short: the conversation fills all of the model's positions")
	}
	return nil
}

// describe returns the line that follows an answer on stderr.
func (s *session) describe(a conversation.Answer) string {
	line := fmt.Sprintf("Prompt: %d tokens", a.PromptTokens)
	if len(a.Tokens) > 0 {
		line += rate(a.PromptTokens, a.First.Sub(a.Asked))
	}
	// The first token comes from reading the prompt, and each later one from a step.
	line += fmt.Sprintf(". Answer: %d tokens%s.", len(a.Tokens), rate(len(a.Tokens)-1, a.Last.Sub(a.First)))

	if sampling := s.speaker.Sampling; sampling.Temperature > 0 {
		line += fmt.Sprintf(" Seed: %d.", sampling.Seed)
	}
	switch a.End {
	case conversation.AtLimit:
		line += " Stopped by -tokens."
	case conversation.Interrupted:
		line += " Interrupted."
	}
	return line
}

func rate(tokens int, elapsed time.Duration) string {
	if elapsed <= 0 {
		return ""
	}
	return fmt.Sprintf(", %.1f tokens/s", float64(tokens)/elapsed.Seconds())
}

// A progressLine shows a percentage on a terminal, in a line that it writes over.
type progressLine struct {
	w     io.Writer
	label string
	shown string
}

func (c console) newProgressLine(label string) *progressLine {
	if !c.interactive {
		return &progressLine{w: io.Discard}
	}
	return &progressLine{w: c.err, label: label}
}

// show is a [model.Progress]. It erases the line when the work is done, before an answer can start.
func (p *progressLine) show(done, total int64) {
	if done >= total {
		p.erase()
		return
	}
	text := fmt.Sprintf("%s: %d%%", p.label, 100*done/total)
	if text != p.shown {
		fmt.Fprint(p.w, "\r", text)
		p.shown = text
	}
}

func (p *progressLine) erase() {
	if p.shown != "" {
		fmt.Fprint(p.w, "\r", strings.Repeat(" ", len(p.shown)), "\r")
		p.shown = ""
	}
}
