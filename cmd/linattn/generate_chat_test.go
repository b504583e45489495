//go:build unix

package main

import (
	"io"
	"strings"
	"syscall"
	"testing"

	"github.com/creack/pty"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/term"
)

// typing returns a console whose input is a terminal, at which some keys are pressed.
func typing(t *testing.T, keys string) console {
	user, terminal, err := pty.Open()
	require.NoError(t, err)
	t.Cleanup(func() {
		terminal.Close()
		user.Close()
	})
	// The keys come sooner than a person's, and must wait unchanged until the command reads them.
	_, err = term.MakeRaw(int(terminal.Fd()))
	require.NoError(t, err)
	go io.WriteString(user, keys)
	go io.Copy(io.Discard, user)
	return console{in: terminal}
}

// typingLines is typing with Enter after each line, and Ctrl-D at the end.
func typingLines(t *testing.T, lines ...string) console {
	return typing(t, strings.Join(lines, "\r")+"\r\x04")
}

// asLines returns answers as a chat prints them.
func asLines(answers ...string) (text string) {
	for _, answer := range answers {
		text += strings.TrimSuffix(answer, "\n") + "\n"
	}
	return text
}

func TestGenerateChatsInATerminal(t *testing.T) {
	want := readGreedyAnswers(t)
	tooLong := strings.Repeat("1", 5000)
	pasted := "\x1b[200~" + strings.ReplaceAll(want.Prompts[2], "\n", "\r") + "\x1b[201~"
	c := typingLines(t, want.Prompts[0], "", " ", "caf\xe9", tooLong, "/help", "/hlep", want.Prompts[1], pasted)
	g := generateOn(c, chatFolder)
	assert.Equal(t, asLines(want.Chat...), g.answer(t))
	for _, text := range []string{"not valid UTF-8", "has only 1024 positions", "/undo", "no command /hlep"} {
		assert.Contains(t, g.stderr, text)
	}
}

func TestAPromptAmongTheArgumentsLeavesTheTerminalAlone(t *testing.T) {
	want := readGreedyAnswers(t)
	assert.Equal(t, want.Chat[0], generateOn(typingLines(t, "More."), chatFolder, want.Prompts[0]).answer(t))
}

func TestUndoAndClear(t *testing.T) {
	want := readGreedyAnswers(t)
	first, second := want.Prompts[0], want.Prompts[1]
	for flag, answers := range map[string][]string{"-raw": want.Raw, "-system=Be brief.": want.System} {
		path := newStatePath(t)
		c := typingLines(t, "/undo", first, second, "/undo", second, "/clear", first, "/undo")
		g := generateOn(c, chatFolder, flag, "-state", path)
		assert.Equal(t, asLines(answers[0], answers[1], answers[1], answers[0]), g.answer(t), flag)
		assert.Contains(t, g.stderr, "there is no turn to undo")
		assert.Equal(t, answers[0], generateWith(chatFolder, first, "-state", path).answer(t), flag)
	}
}

func TestStateGivesTheDrawsOfAnUnbrokenChat(t *testing.T) {
	prompts := []string{"One.", "Two.", "Three."}
	sampling := []string{chatFolder, "-temperature", "1.5", "-seed", "7"}
	unbroken := func(precision string) string {
		return generateOn(typingLines(t, prompts...), append(sampling, "-precision", precision)...).answer(t)
	}

	resuming := append(sampling, "-state", newStatePath(t))
	resumed := generateOn(typingLines(t, prompts[0]), append(resuming, "-precision", "int8")...).answer(t)
	resumed += generateOn(typingLines(t, prompts[1:]...), resuming...).answer(t)
	assert.Equal(t, unbroken("int8"), resumed)
	assert.NotEqual(t, unbroken("float32"), resumed)
}

func TestCtrlCReturnsToTheChat(t *testing.T) {
	c := typingLines(t, "Why is the sky blue?", "Never mind\x03And at night?")
	c.out = signalling(t, syscall.SIGINT, io.Discard)
	g := generateOn(c, chatFolder, "-tokens", "400")
	assert.Zero(t, g.status, g.stderr)
	assert.Regexp(t, `Interrupted\.\nPrompt: .* Answer: 400 tokens`, g.stderr)

	assert.Equal(t, 130, generateOn(typing(t, "\x03"), chatFolder).status)
}

func TestSIGTERMEndsAChatThatWaitsForALine(t *testing.T) {
	c := typing(t, "")
	c.err = signalling(t, syscall.SIGTERM, io.Discard)
	assert.Equal(t, 143, generateOn(c, chatFolder).status)
}
