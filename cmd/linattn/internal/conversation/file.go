package conversation

import (
	"archive/zip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/natefinch/atomic"
)

// A conversation's file is a zip archive of these two members, so each has a checksum.
const (
	transcriptName = "conversation.json"
	slotName       = "slot.safetensors"
)

// version is that of the file's format. Files of every earlier version must still open.
const version = 1

type storedTranscript struct {
	Version int `json:"version"`
	Transcript
}

// A Record is a conversation apart from its model.
type Record struct {
	Transcript
	slot []byte // as the model saved it, or nil if the conversation has not begun
}

// A File is a place where a conversation is kept.
type File struct {
	Record *Record // what the file held when it was opened, or nil if there was no file
	path   string  // with its links followed, so that saving does not replace one
}

// Open reads the conversation at a path, if there is one. It also finds out whether a conversation can be
// saved there, so that no answer is generated only to be lost.
func Open(path string) (*File, error) {
	f := &File{path: path}
	if _, err := os.Lstat(path); !errors.Is(err, fs.ErrNotExist) {
		if err := f.read(); err != nil {
			return nil, err
		}
	}
	trial, err := os.CreateTemp(filepath.Dir(f.path), filepath.Base(f.path))
	if err != nil {
		return nil, fmt.Errorf("its folder cannot be written to: %w", err)
	}
	return f, errors.Join(trial.Close(), os.Remove(trial.Name()))
}

func (f *File) read() (err error) {
	f.path, err = filepath.EvalSymlinks(f.path)
	if err != nil {
		return err
	}
	// Asking to write refuses a read-only file, which saving would replace all the same.
	file, err := os.OpenFile(f.path, os.O_RDWR, 0)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	f.Record, err = readRecord(file, info.Size())
	return err
}

func readRecord(r io.ReaderAt, size int64) (*Record, error) {
	archive, err := zip.NewReader(r, size)
	if err != nil {
		return nil, damaged(err)
	}
	text, err := readMember(archive, transcriptName)
	if err != nil {
		return nil, damaged(err)
	}

	var stored storedTranscript
	err = json.Unmarshal(text, &stored)
	// A later version may not fit these fields, and its number says more than that error.
	if stored.Version > version {
		return nil, fmt.Errorf("it has version %d, and this linattn reads up to %d", stored.Version, version)
	}
	if err != nil {
		return nil, damaged(err)
	}
	if stored.Version < 1 {
		return nil, damaged(errors.New("it has no version"))
	}

	slot, err := readMember(archive, slotName)
	if err != nil {
		return nil, damaged(err)
	}
	return &Record{Transcript: stored.Transcript, slot: slot}, nil
}

func readMember(archive *zip.Reader, name string) ([]byte, error) {
	member, err := archive.Open(name)
	if err != nil {
		return nil, err
	}
	defer member.Close()
	return io.ReadAll(member)
}

func damaged(cause error) error {
	return fmt.Errorf("it is damaged, or is not a saved conversation: %w", cause)
}

// Save replaces the file with a conversation. After a failure or a crash, the file is as it was.
func (f *File) Save(c *Conversation) error {
	r, w := io.Pipe()
	defer r.Close() // This releases the writer if the disk fails.
	go func() { w.CloseWithError(c.writeArchive(w)) }()
	return atomic.WriteFile(f.path, r)
}

func (c *Conversation) writeArchive(w io.Writer) error {
	archive := zip.NewWriter(w)
	member, err := archive.Create(transcriptName)
	if err != nil {
		return err
	}
	encoder := json.NewEncoder(member)
	encoder.SetEscapeHTML(false) // People read this too.
	if err := encoder.Encode(storedTranscript{Version: version, Transcript: c.transcript}); err != nil {
		return err
	}

	// Compressing a state would take long and save little.
	member, err = archive.CreateHeader(&zip.FileHeader{Name: slotName, Method: zip.Store})
	if err != nil {
		return err
	}
	if err := c.states.Save(member, keptSlot); err != nil {
		return err
	}
	return archive.Close()
}
