//go:build unix

package checkpoint

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

func TestPipesAndDevicesAreRefused(t *testing.T) {
	makePipe := func(path string) error { return unix.Mkfifo(path, 0o666) }
	linkDevice := func(path string) error { return os.Symlink("/dev/zero", path) }
	for _, create := range []func(path string) error{makePipe, linkDevice} {
		for _, name := range []string{configName, singleName, indexName, "tokenizer.json"} {
			dir := folder(t, withFile(name, ""))
			path := filepath.Join(dir, name)
			require.NoError(t, os.Remove(path))
			require.NoError(t, create(path))
			require.ErrorContains(t, readAll(dir), name+" is not a regular file")
			require.ErrorContains(t, ReadJSON(path, new(any)), name+" is not a regular file")
			_, err := Open(path)
			require.ErrorContains(t, err, name+" is not a regular file")
			require.ErrorContains(t, readAll(path), "not a directory")
		}
	}
}
