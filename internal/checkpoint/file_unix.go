//go:build unix

package checkpoint

import (
	"io/fs"
	"os"
	"syscall"
)

// readFlags open a file without waiting, even if a named pipe has just taken its place.
const readFlags = os.O_RDONLY | syscall.O_NONBLOCK

// maxHeld is how many files a [Source] keeps open. That covers a folder that this package saved,
// and stays far below any limit on open files.
const maxHeld = 16

// inUseFor is how long a reader can keep a file from being replaced.
const inUseFor = 0

// copyOwner gives a file the owner and the group of another, as far as that is allowed.
func copyOwner(file *os.File, from fs.FileInfo) (hasSameGroup bool) {
	old := from.Sys().(*syscall.Stat_t)
	err := file.Chown(-1, int(old.Gid))
	file.Chown(int(old.Uid), -1) // Only root may give a file away.
	return err == nil
}
