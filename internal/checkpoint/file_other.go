//go:build !unix

package checkpoint

import (
	"io/fs"
	"os"
)

const readFlags = os.O_RDONLY

// maxHeld is 0 because Windows cannot replace a file that is open, so a load would make a save fail.
const maxHeld = 0

// inUseFor is how long a reader can keep a file from being replaced.
const inUseFor = patience

// copyOwner does nothing, since here a mode says nothing about groups.
func copyOwner(*os.File, fs.FileInfo) (hasSameGroup bool) { return true }
