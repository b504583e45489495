package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"strings"

	"github.com/linattn/linattn/cmd/linattn/internal/cancellable"
	"github.com/linattn/linattn/cmd/linattn/internal/conversation"
	"github.com/linattn/linattn/cmd/linattn/internal/editor"
)

const chatHelp = `/undo    takes back the last prompt and its answer
/clear   takes back every turn, and keeps the system message
/help    shows this

The arrow keys edit a line and bring back earlier ones. A paste is one prompt, which Enter sends.
Ctrl-C stops an answer or drops a line, and Ctrl-D ends the chat.
`

// chat answers each line that is typed, until the input ends.
func (s *session) chat(ctx context.Context) error {
	// Each part of the chat that Ctrl-C stops catches it. Between them it must not end the process, which
	// would leave the terminal in the editor's mode.
	_, stop := catch(ctx, os.Interrupt)
	defer stop()
	surviveClosedPipes()

	keyboard := s.in.(*os.File)
	var screen io.Writer = keyboard // It is a terminal too, and shows the typing if stderr is redirected.
	if s.errIsTerminal {
		screen = s.screen
	}
	lines, err := editor.Open(int(keyboard.Fd()), cancellable.Reader(ctx, keyboard), screen)
	if err != nil {
		return err
	}
	defer lines.Close()
	talk, err := s.load(ctx)
	if err != nil {
		return err
	}

	fmt.Fprintln(s.err, "Ctrl-C stops an answer, Ctrl-D ends the chat, and /help lists the commands.")
	for {
		line, err := lines.ReadLine("> ")
		switch {
		case errors.Is(err, io.EOF):
			return nil
		case errors.Is(err, editor.ErrInterrupted):
			return errInterrupted
		case err != nil:
			return err
		}

		err = s.obey(ctx, talk, line)
		switch {
		case err == nil || errors.Is(err, errInterrupted):
		case endsChat(err):
			return err
		default:
			s.printError(err)
		}
	}
}

// endsChat reports whether an error is a signal, or would make the chat lose every later answer too.
func endsChat(err error) bool {
	_, isSignal := errors.AsType[signalError](err)
	return isSignal || errors.Is(err, conversation.ErrUnheard) || errors.Is(err, errUnsaved)
}

// commandPattern matches a line that is meant as a command. Other lines may start with a slash, as a path does.
var commandPattern = regexp.MustCompile(`^/[a-z]+\s*$`)

// obey answers a line, or runs it as a command.
func (s *session) obey(ctx context.Context, talk *conversation.Conversation, line string) error {
	if line == "" {
		return nil
	}
	if commandPattern.MatchString(line) {
		return s.runCommand(talk, strings.TrimSpace(line))
	}
	if err := s.checkPrompt(line); err != nil {
		return err
	}
	return s.takeTurn(ctx, talk, line, s.out)
}

func (s *session) runCommand(talk *conversation.Conversation, command string) error {
	switch command {
	case "/undo":
		if err := talk.Undo(); err != nil {
			return err
		}
		fmt.Fprintln(s.err, "The last turn is taken back.")
		return s.save(talk)
	case "/clear":
		if err := talk.Clear(); err != nil {
			return err
		}
		fmt.Fprintln(s.err, "The conversation starts again.")
		return s.save(talk)
	case "/help":
		fmt.Fprint(s.err, chatHelp)
		return nil
	}
	return fmt.Errorf("there is no command %s; see /help, or put a space before it to send it as a prompt", command)
}
