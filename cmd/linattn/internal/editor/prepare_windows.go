package editor

import (
	"io"
	"os"

	"golang.org/x/sys/windows"
)

// prepare has the console follow the sequences that move the cursor.
func prepare(_ int, screen io.Writer) error {
	file, ok := screen.(*os.File)
	if !ok {
		return nil
	}
	var mode uint32
	console := windows.Handle(file.Fd())
	if err := windows.GetConsoleMode(console, &mode); err != nil {
		return err
	}
	return windows.SetConsoleMode(console, mode|windows.ENABLE_VIRTUAL_TERMINAL_PROCESSING)
}
