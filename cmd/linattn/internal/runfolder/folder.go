// Package runfolder keeps a training run in a folder, so that it can stop at any moment and go on.
//
// The folder is also the run's result, so it can be loaded as an adapter or as a model from the first save on.
package runfolder

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/gofrs/flock"
)

// These are the names of the run's own files. The model's lie beside them.
const (
	recordName = "training.json"

	// LossesName is the table of the losses, and ChartName their chart.
	LossesName = "losses.csv"
	ChartName  = "losses.svg"

	// A subfolder has what only an unfinished run needs.
	workName  = ".training"
	lockName  = "lock"
	stateName = "state"
	draftName = "draft" // any file, while it is being written
)

// A Folder is held by one process at a time. It must be closed.
type Folder struct {
	dir    string
	isMade bool // by Open
	lock   *flock.Flock

	saved *record // or nil, if the folder has no run yet
	run   Run
}

// Open takes a folder that is missing, empty, or a run's. It refuses any other, and leaves it as it is.
func Open(dir string) (*Folder, error) {
	f := &Folder{dir: dir}
	entries, err := os.ReadDir(dir)
	f.isMade = errors.Is(err, fs.ErrNotExist)
	if err != nil && !f.isMade {
		return nil, err
	}
	hasRecord := slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return e.Name() == recordName })
	for _, entry := range entries {
		isHarmless := entry.Name() == workName || entry.Name() == ".DS_Store"
		if !hasRecord && !isHarmless {
			return nil, fmt.Errorf("%s has other files, such as %s, and is not the folder of a training run; "+
				"choose a new or an empty one", dir, entry.Name())
		}
	}
	if _, err := readRecord(f.path(recordName)); err != nil {
		return nil, err // Another program's file has that name, so not even a lock may be written here.
	}

	if err := f.takeLock(); err != nil {
		return nil, err
	}
	f.saved, err = readRecord(f.path(recordName)) // The lock's last holder may have changed it.
	if err != nil {
		f.Close()
		return nil, err
	}
	return f, nil
}

func (f *Folder) path(names ...string) string { return filepath.Join(f.dir, filepath.Join(names...)) }

func (f *Folder) takeLock() error {
	if err := os.MkdirAll(f.dir, 0o777); err != nil {
		return err
	}
	// The state has the weights, which may be private.
	if err := os.Mkdir(f.path(workName), 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	if info, err := os.Lstat(f.path(workName)); err == nil && !info.IsDir() {
		return fmt.Errorf("%s is in the way; remove it", f.path(workName)) // A link would lead somewhere else.
	}

	// NFS locks only a file that is open for writing.
	f.lock = flock.New(f.path(workName, lockName), flock.SetFlag(os.O_CREATE|os.O_RDWR))
	isLocked, err := f.lock.TryLock()
	if err != nil {
		return fmt.Errorf("%s cannot be locked: %w", f.dir, err)
	}
	if !isLocked || !f.lockIsInPlace() {
		f.lock.Unlock()
		return fmt.Errorf("another command is training in %s; stop it, or choose another folder", f.dir)
	}
	return nil
}

// lockIsInPlace is false if the last holder removed the lock's file just after this process had opened it.
// A lock on that file keeps nobody out.
func (f *Folder) lockIsInPlace() bool {
	held, heldErr := f.lock.Stat()
	named, namedErr := os.Stat(f.lock.Path())
	return heldErr == nil && namedErr == nil && os.SameFile(held, named)
}

// Close lets another process have the folder. If nothing was saved, it leaves no trace.
// What it fails to clear away does no harm.
func (f *Folder) Close() {
	os.Remove(f.path(workName, draftName))
	if f.IsFinished() {
		os.Remove(f.path(workName, stateName))
	}
	// The lock's file must go while it is locked. Windows refuses that, but it also refuses afterwards if
	// another process has opened the file, which is just as safe.
	err := os.Remove(f.lock.Path())
	f.lock.Unlock()
	if err != nil {
		os.Remove(f.lock.Path())
	}

	// These two are removed only if they are empty.
	os.Remove(f.path(workName))
	if f.isMade {
		os.Remove(f.dir)
	}
}

// replace writes a file. After a failure or a crash the old one is still there, and the draft has a fixed name,
// so that no number of crashes can fill the disk.
func (f *Folder) replace(path string, write func(io.Writer) error) error {
	draftPath := f.path(workName, draftName)
	os.Remove(draftPath) // If one is there and stays, creating it fails.
	draft, err := os.OpenFile(draftPath, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return err
	}
	buffered := bufio.NewWriter(draft)
	if err := cmp.Or(write(buffered), buffered.Flush(), draft.Sync(), draft.Close()); err != nil {
		return err
	}
	return os.Rename(draftPath, path)
}
