package main

import (
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// maxTextBytes limits a prompt or a text to score. It is some sixteen million tokens.
const maxTextBytes = 64 << 20

// readText returns the same text whatever its byte-order mark and its line endings.
func readText(r io.Reader) (string, error) {
	var text strings.Builder
	decoded := transform.NewReader(r, unicode.BOMOverride(transform.Nop))
	if _, err := io.Copy(&text, io.LimitReader(decoded, maxTextBytes+1)); err != nil {
		return "", err
	}
	if text.Len() > maxTextBytes {
		return "", fmt.Errorf("it has more than %d MiB", maxTextBytes>>20)
	}
	return strings.ReplaceAll(text.String(), "\r\n", "\n"), nil
}

// readPrompt returns all of the input without its last newline, and then, after an empty line, the
// prompt among the arguments. Either may be missing.
func (c console) readPrompt(args []string) (string, error) {
	argument := strings.Join(args, "")
	if isDevice(c.in) && len(args) > 0 {
		return argument, nil
	}
	piped, err := c.readInput()
	if err != nil {
		return "", fmt.Errorf("the prompt cannot be read: %w", err)
	}
	piped = strings.TrimSuffix(piped, "\n")
	if piped == "" || argument == "" {
		return piped + argument, nil
	}
	return piped + "\n\n" + argument, nil
}

// isDevice is true of a terminal, and of the /dev/null that nohup opens so that it cannot be read.
func isDevice(r io.Reader) bool {
	file, ok := r.(*os.File)
	if !ok {
		return false
	}
	info, err := file.Stat()
	return err == nil && info.Mode()&os.ModeCharDevice != 0
}

// readInput says why it waits if that takes long, since a script may have left a pipe open by chance.
func (c console) readInput() (string, error) {
	told := make(chan struct{})
	notice := time.AfterFunc(time.Second, func() {
		fmt.Fprintln(c.err, "Waiting for the input to end, as it is part of the prompt. -no-stdin leaves it out.")
		close(told)
	})
	text, err := readText(c.in)
	if !notice.Stop() {
		<-told
	}
	return text, err
}
