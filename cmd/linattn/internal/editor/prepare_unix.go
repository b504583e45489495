//go:build linux || darwin || dragonfly || freebsd || netbsd || openbsd

package editor

import (
	"io"

	"golang.org/x/sys/unix"
)

// prepare keeps what is typed or pasted between two lines for the next one, as it is and unseen. The system
// would otherwise cut each line of it short, at 4,095 bytes on Linux. Ctrl-C still sends its signal.
func prepare(fd int, _ io.Writer) error {
	mode, err := unix.IoctlGetTermios(fd, getMode)
	if err != nil {
		return err
	}
	mode.Lflag &^= unix.ICANON | unix.ECHO
	mode.Iflag &^= unix.ICRNL
	return unix.IoctlSetTermios(fd, setMode, mode)
}
