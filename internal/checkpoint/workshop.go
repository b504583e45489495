package checkpoint

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"
)

// A save works in a subfolder of the model's, which it removes at the end. The next save clears away
// what a crash has left there. A later release must still finish a save that this one left ready.
const (
	workshopName = ".saving"
	lockName     = "lock"
	draftName    = "draft" // a folder of files that are being written
	readyName    = "ready" // the same folder, once they are all on the disk
)

// A workshop is the subfolder of a save, while that save holds its lock.
type workshop struct {
	dir  string // the model's
	lock *flock.Flock
}

func (w *workshop) path(names ...string) string {
	return filepath.Join(w.dir, workshopName, filepath.Join(names...))
}

// lockWorkshop waits for any other save of a folder to end. It then finishes or discards one that crashed.
func lockWorkshop(dir string) (*workshop, error) {
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return nil, err
	}
	w := &workshop{dir: dir}
	for locked := false; !locked; {
		var err error
		locked, err = w.takeLock()
		if err != nil {
			return nil, err
		}
	}
	err := run(w.movingStages(pendingFiles(dir).names()))
	if err == nil {
		err = w.clear()
	}
	if err != nil {
		w.unlock()
		return nil, err
	}
	return w, nil
}

// takeLock waits for the lock. It reports false if the save before has removed the lock's file
// meanwhile, since a lock on that file keeps no one out.
func (w *workshop) takeLock() (locked bool, err error) {
	if err := os.Mkdir(w.path(), 0o777); err != nil && !errors.Is(err, fs.ErrExist) {
		return false, err
	}
	// A link in either place would lead the save to write and to delete somewhere else.
	for path, kind := range map[string]fs.FileMode{w.path(): fs.ModeDir, w.path(lockName): 0} {
		if info, err := os.Lstat(path); err == nil && info.Mode().Type() != kind {
			return false, fmt.Errorf("%s is in the way of the save; remove it", path)
		}
	}

	// NFS locks only a file that is open for writing.
	w.lock = flock.New(w.path(lockName), flock.SetFlag(os.O_CREATE|os.O_RDWR), flock.SetPermissions(0o666))
	err = w.lock.Lock()
	switch {
	case errors.Is(err, errors.ErrUnsupported):
		return true, nil // WebAssembly has no locks.
	case errors.Is(err, fs.ErrNotExist):
		return false, nil
	case err != nil:
		return false, err
	}
	held, err := w.lock.Stat()
	named, namedErr := os.Stat(w.path(lockName))
	if err != nil || namedErr != nil || !os.SameFile(held, named) {
		return false, errors.Join(err, w.lock.Unlock())
	}
	return true, nil
}

// clear removes all but the lock.
func (w *workshop) clear() error {
	names, err := namesIn(w.path())
	for _, name := range names {
		if name != lockName {
			err = errors.Join(err, os.RemoveAll(w.path(name)))
		}
	}
	return err
}

// unlock removes the workshop, unless that still has a part of the model. It reports no error, since
// whatever it leaves is harmless, and the next save removes it.
func (w *workshop) unlock() {
	if len(pendingFiles(w.dir)) == 0 {
		w.clear()
	}
	// The file must go while it is locked. Windows refuses that, but it also refuses afterwards if
	// another save has opened the file, which is just as safe.
	err := os.Remove(w.path(lockName))
	w.lock.Unlock()
	if err != nil {
		os.Remove(w.path(lockName))
	}
	os.Remove(w.path())
}

// pendingFiles returns the files of a save that has taken effect, and that are not yet in their places.
// A save takes effect when it removes the old config, and ends when it moves the new one in.
func pendingFiles(dir string) listing {
	ready := filepath.Join(dir, workshopName, readyName)
	if !isRealFolder(filepath.Dir(ready)) || !isRealFolder(ready) {
		return nil
	}
	for _, config := range []string{configName, adapterConfigName} {
		_, err := os.Lstat(filepath.Join(dir, config))
		if !errors.Is(err, fs.ErrNotExist) {
			continue
		}
		files := listing{}
		if files.addFolder(ready) == nil && files[config] != nil {
			return files
		}
	}
	return nil
}
