package hub

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"regexp"
	"strings"
	"time"
)

var (
	sha256Pattern = regexp.MustCompile(`^[0-9a-fA-F]{64}$`)
	errDamaged    = errors.New("the download is damaged")
)

// A transfer brings the bytes of one file to a path, where an earlier transfer may have left the first of them.
type transfer struct {
	remote   *client
	file     remoteFile
	path     string
	progress func(file string, done, total int64)
}

// run completes the file and checks it. Bytes that are known to be wrong are removed.
func (t transfer) run(ctx context.Context) error {
	// What an earlier program left is worth keeping only if the result can be checked.
	left := sizeOf(t.path)
	if left > t.file.size || !sha256Pattern.MatchString(t.file.etag) {
		_ = os.Remove(t.path) // If there is one and it stays, writing to it fails as well.
		left = 0
	}
	err := t.complete(ctx)
	if !errors.Is(err, errDamaged) {
		return err
	}
	removeErr := os.Remove(t.path)
	wasResumed := left > 0
	if removeErr != nil || !wasResumed {
		return errors.Join(err, removeErr)
	}
	return t.run(ctx) // The fault may have been in what was left.
}

// complete gives up only after several tries in a row have brought nothing new.
func (t transfer) complete(ctx context.Context) error {
	for reached := sizeOf(t.path); reached < t.file.size; reached = sizeOf(t.path) {
		_, err := retry(ctx, mostTries, t.remote.notify, func() (struct{}, error) {
			err := t.receive(ctx)
			_, isTransient := errors.AsType[transientError](err)
			hasGrown := sizeOf(t.path) > max(reached, 0)
			if isTransient && hasGrown {
				return struct{}{}, nil // The outer loop goes on, with a new count of tries.
			}
			return struct{}{}, err
		})
		if err != nil {
			return err
		}
	}
	return t.verify(ctx)
}

// receive makes one request for the rest of the file, and writes what arrives.
func (t transfer) receive(ctx context.Context) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	watchdog := time.AfterFunc(t.remote.env.stallTimeout, func() { cancel(errStalled) })
	defer watchdog.Stop()

	done := max(sizeOf(t.path), 0)
	response, err := t.remote.request(ctx, http.MethodGet, t.file.commit, t.file.name, done)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusPartialContent {
		// A server may ignore the range, and send the whole file.
		return t.write(response.Body, 0, watchdog)
	}
	sent := response.Header.Get("Content-Range")
	if !strings.HasPrefix(sent, fmt.Sprintf("bytes %d-", done)) {
		return t.remote.notAHub(t.file.name, "range", sent)
	}
	return t.write(response.Body, done, watchdog)
}

// write copies a body into the file, after so many bytes that are done. The watchdog ends a read that stalls.
func (t transfer) write(body io.Reader, done int64, watchdog *time.Timer) error {
	out, err := os.OpenFile(t.path, os.O_WRONLY|os.O_CREATE, 0o666)
	if err != nil {
		return err
	}
	defer out.Close()
	buffer := make([]byte, 256<<10)
	for {
		// The watchdog runs only during a read, since a slow disk or terminal is no fault of the connection.
		watchdog.Reset(t.remote.env.stallTimeout)
		n, readErr := body.Read(buffer)
		watchdog.Stop()
		if int64(n) > t.file.size-done {
			return fmt.Errorf("%w: it is longer than the %d bytes that the hub announced", errDamaged, t.file.size)
		}
		if _, err := out.WriteAt(buffer[:n], done); err != nil {
			return err
		}
		done += int64(n)
		if n > 0 {
			t.progress(t.file.name, done, t.file.size)
		}
		if readErr != nil && done == t.file.size {
			return out.Sync() // A crash must not leave a blob whose bytes never reached the disk.
		}
		if readErr != nil {
			return transientError{error: fmt.Errorf("the download broke off at byte %d (%w)", done, readErr)}
		}
	}
}

// verify checks the SHA-256, which the hub gives for every large file.
func (t transfer) verify(ctx context.Context) error {
	if !sha256Pattern.MatchString(t.file.etag) {
		return nil
	}
	file, err := os.Open(t.path)
	if err != nil {
		return err
	}
	defer file.Close()
	stop := context.AfterFunc(ctx, func() { file.Close() }) // Hashing many gigabytes takes a while.
	defer stop()

	hash := sha256.New()
	_, err = io.Copy(hash, file)
	if errors.Is(err, fs.ErrClosed) {
		return context.Cause(ctx)
	}
	if err != nil {
		return err
	}
	if sum := hex.EncodeToString(hash.Sum(nil)); !strings.EqualFold(sum, t.file.etag) {
		return fmt.Errorf("%w: its SHA-256 is %s, want %s", errDamaged, sum, t.file.etag)
	}
	return nil
}
