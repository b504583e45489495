//go:build unix

package checkpoint

import (
	"os"
	"syscall"
)

// readFlags open a file without waiting, even if a named pipe has just taken its place.
const readFlags = os.O_RDONLY | syscall.O_NONBLOCK

// maxHeld is how many files a [Source] keeps open. That covers a folder that this package saved,
// and stays far below any limit on open files.
const maxHeld = 16
