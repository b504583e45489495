package runfolder

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"slices"
	"strings"

	"github.com/linattn/linattn/internal/checkpoint"
)

// A Run is all that decides the result of training, apart from the instruction set.
type Run struct {
	// These are digests of the model that the run starts from, and of its examples.
	Base    string `json:"base"`
	Data    string `json:"data"`
	HeldOut string `json:"held_out,omitempty"` // if they have a file of their own

	// Flags has the value of each flag, with the defaults filled in.
	Flags map[string]string `json:"flags"`
}

// A record marks a folder as a run's.
type record struct {
	Format  string `json:"format"`
	Version int    `json:"version"`
	Run
	IsFinished bool `json:"finished"`
}

const (
	recordFormat  = "linattn.training"
	recordVersion = 1
)

// readRecord returns nil if there is no file.
func readRecord(path string) (*record, error) {
	var header struct {
		Format  string
		Version int
	}
	err := checkpoint.ReadJSON(path, &header)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, nil
	case err != nil:
		return nil, fmt.Errorf("%w; it is not the record of a training run, so choose another folder", err)
	case header.Format != recordFormat:
		return nil, fmt.Errorf("%s is not the record of a training run; choose another folder", path)
	case header.Version != recordVersion:
		return nil, fmt.Errorf("%s has version %d, and this release reads version %d", path, header.Version, recordVersion)
	}
	r := new(record)
	return r, checkpoint.ReadJSON(path, r)
}

// Begin says which run the folder is for. It is an error if the folder has another.
func (f *Folder) Begin(run Run) error {
	f.run = run
	if f.saved == nil {
		return nil
	}
	differences := f.saved.differences(run)
	if len(differences) == 0 {
		return nil
	}
	advice := "Repeat its command to resume it, or choose another folder"
	if f.IsFinished() {
		advice = "It has finished, so choose another folder, or remove this one"
	}
	return fmt.Errorf("%s has another training run, with %s. %s", f.dir, strings.Join(differences, "; "), advice)
}

// differences describes a run by what it does not share with another.
func (r Run) differences(other Run) (differences []string) {
	if r.Base != other.Base {
		differences = append(differences, "another model")
	}
	if r.Data != other.Data {
		differences = append(differences, "other examples or another tokenizer")
	}
	if r.HeldOut != other.HeldOut {
		differences = append(differences, "other examples for -eval")
	}
	for _, name := range slices.Sorted(maps.Keys(other.Flags)) {
		if r.Flags[name] != other.Flags[name] {
			differences = append(differences, fmt.Sprintf("-%s %.40q, not %q", name, r.Flags[name], other.Flags[name]))
		}
	}
	return differences
}

// IsFinished reports whether the folder's run has taken all its steps.
func (f *Folder) IsFinished() bool { return f.saved != nil && f.saved.IsFinished }

// Finish marks the run as finished, after its last save. Closing the folder then frees the room that resuming took.
func (f *Folder) Finish() error { return f.writeRecord(true) }

func (f *Folder) writeRecord(isFinished bool) error {
	r := &record{Format: recordFormat, Version: recordVersion, Run: f.run, IsFinished: isFinished}
	err := f.replace(f.path(recordName), func(w io.Writer) error {
		encoder := json.NewEncoder(w)
		encoder.SetIndent("", "  ")
		return encoder.Encode(r)
	})
	if err == nil {
		f.saved = r
	}
	return err
}
