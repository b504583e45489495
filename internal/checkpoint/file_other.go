//go:build !unix

package checkpoint

import "os"

const readFlags = os.O_RDONLY

// maxHeld is 0 because Windows cannot replace a file that is open, so a load would make a save fail.
const maxHeld = 0
