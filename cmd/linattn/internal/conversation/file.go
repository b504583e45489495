package conversation

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"
)

// A File is a place where a conversation is kept. Only one File at a time, in any process, is open on a path.
//
// Its lock and its unfinished save are hidden files beside it. They have fixed names, so that whoever opens
// the path next can clear away what a killed process left.
type File struct {
	Record *Record // what the file held when it was opened, or nil if there was no file

	path   string // with its links followed, so that saving does not replace one
	lock   *flock.Flock
	opened *os.File // holds the record's slot
}

// Open reads the conversation at a path, if there is one. It also finds out whether a conversation can be
// saved there, so that no answer is generated only to be lost. If the path is in use, Open calls onWait
// and then waits for its turn.
func Open(ctx context.Context, path string, onWait func()) (*File, error) {
	f := &File{path: path}
	if _, err := os.Lstat(path); !errors.Is(err, fs.ErrNotExist) {
		f.path, err = filepath.EvalSymlinks(path)
		if err != nil {
			return nil, err
		}
	}
	if err := f.acquire(ctx, onWait); err != nil {
		return nil, err
	}
	if err := errors.Join(f.tryFolder(), f.read()); err != nil {
		f.Close()
		return nil, err
	}
	return f, nil
}

func (f *File) beside(extension string) string {
	dir, name := filepath.Split(f.path)
	return dir + "." + name + extension
}

func (f *File) acquire(ctx context.Context, onWait func()) error {
	f.lock = flock.New(f.beside(".lock"))
	for tries := 0; ; tries++ {
		locked, err := f.lock.TryLock()
		if err != nil {
			return fmt.Errorf("its folder cannot be written to: %w", err)
		}
		if locked && f.lockIsInPlace() {
			return nil
		}
		f.lock.Unlock()
		if tries == 0 {
			onWait()
		}
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(50 * time.Millisecond):
		}
	}
}

// lockIsInPlace is false if the last holder removed the lock's file just after this process had opened it.
// A lock on that file keeps nobody out.
func (f *File) lockIsInPlace() bool {
	held, heldErr := f.lock.Stat()
	named, namedErr := os.Stat(f.lock.Path())
	return heldErr == nil && namedErr == nil && os.SameFile(held, named)
}

// Close lets the next process have the path. What it fails to clear away does no harm.
func (f *File) Close() {
	f.opened.Close()
	os.Remove(f.lock.Path()) // Windows removes no file that is open, so there it stays.
	f.lock.Unlock()
}

func (f *File) tryFolder() error {
	trial, err := f.createDraft()
	if err != nil {
		return fmt.Errorf("its folder cannot be written to: %w", err)
	}
	return errors.Join(trial.Close(), os.Remove(trial.Name()))
}

// createDraft makes the file to which a save is written, in place of any that a killed process left.
func (f *File) createDraft() (*os.File, error) {
	path := f.beside(".tmp")
	os.Remove(path) // If one is there and stays, creating it fails.
	return os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
}

func (f *File) read() (err error) {
	// Asking to write refuses a read-only file, which saving would replace all the same.
	f.opened, err = os.OpenFile(f.path, os.O_RDWR, 0)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	info, err := f.opened.Stat()
	if err != nil {
		return err
	}
	f.Record, err = readRecord(f.opened, info.Size())
	return err
}

// Save replaces the file with a conversation. After a failure or a crash, the file is as it was.
func (f *File) Save(c *Conversation) error {
	f.opened.Close() // Windows replaces no file that is open.
	draft, err := f.createDraft()
	if err != nil {
		return err
	}
	defer os.Remove(draft.Name())
	if err := errors.Join(c.writeArchive(draft), draft.Sync(), draft.Close()); err != nil {
		return err
	}
	if old, err := os.Stat(f.path); err == nil {
		os.Chmod(draft.Name(), old.Mode()) // Some file systems have no modes.
	}
	return os.Rename(draft.Name(), f.path)
}
