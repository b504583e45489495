//go:build unix

package editor

import (
	"io"
	"os"
	"strings"
	"testing"

	"github.com/creack/pty"
	"github.com/stretchr/testify/require"
	"golang.org/x/term"
)

func openTerminal(t *testing.T) (user, terminal *os.File) {
	user, terminal, err := pty.Open()
	require.NoError(t, err)
	t.Cleanup(func() {
		terminal.Close()
		user.Close()
	})
	return user, terminal
}

func paste(text string) string { return pasteStart + text + pasteEnd }

func TestLines(t *testing.T) {
	const left, up = "\x1b[D", "\x1b[A"
	long := strings.Repeat("é1", 5000)
	for name, c := range map[string]struct {
		keys  string
		lines []string
	}{
		"editing":           {"ac" + left + "b\x05dx\x7f\x1bOD-\r", []string{"abc-d"}},
		"history":           {"one\r\rtwo\r" + up + up + "!\r", []string{"one", "", "two", "one!"}},
		"long line":         {long + "\r", []string{long}},
		"long paste":        {paste(long) + "\r", []string{long}},
		"short paste":       {paste("a\tbc") + "\x7f\r", []string{"a\tb"}},
		"lines in a paste":  {"<" + paste("a\r\r~\r\n") + ">\r" + up + "\r", []string{"<a\n\n~\n>", "<a\n\n~\n>"}},
		"odd characters":    {"\uFFFD\xe9" + paste("\x1b[2J\x04") + "\r", []string{"\uFFFD\xe9\x1b[2J\x04"}},
		"a label in a text": {paste("\n[paste 2: 1 bytes]") + paste("\n") + "\r", []string{"\n[paste 2: 1 bytes]\n"}},
		"a lone Escape":     {"a\x1bb\x1b\r", []string{"ab"}},
	} {
		user, terminal := openTerminal(t)
		var screen strings.Builder
		e, err := Open(int(terminal.Fd()), terminal, &screen)
		require.NoError(t, err)
		go io.WriteString(user, c.keys+"\x04")
		for _, want := range c.lines {
			line, err := e.ReadLine("> ")
			require.NoError(t, err, name)
			require.Equal(t, want, line, name)
		}
		_, err = e.ReadLine("> ")
		require.ErrorIs(t, err, io.EOF, name)
		require.NotContains(t, screen.String(), "\x1b[2J", name)
	}
}

func TestCloseRestoresTheTerminal(t *testing.T) {
	_, terminal := openTerminal(t)
	mode := func() *term.State {
		state, err := term.GetState(int(terminal.Fd()))
		require.NoError(t, err)
		return state
	}
	before := mode()
	var screen strings.Builder
	e, err := Open(int(terminal.Fd()), strings.NewReader("dropped\x03\x03"), &screen)
	require.NoError(t, err)
	require.NotEqual(t, before, mode())

	line, err := e.ReadLine("> ")
	require.NoError(t, err)
	require.Empty(t, line)
	_, err = e.ReadLine("> ")
	require.ErrorIs(t, err, ErrInterrupted)

	e.Close()
	require.Equal(t, before, mode())
	require.True(t, strings.HasSuffix(screen.String(), stopMarkingPastes))
}
