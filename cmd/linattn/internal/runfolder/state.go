package runfolder

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"github.com/linattn/linattn/internal/checkpoint"
	"github.com/linattn/linattn/internal/checkpoint/safetensors"
	"github.com/linattn/linattn/tensor"
	"github.com/linattn/linattn/train"
)

// A State is all that changes as a run goes on.
//
// It is saved as one file, so that no crash can pair one step's weights with another's optimiser. That has two
// safetensors files end to end: the parameters in float32 with the history, and then the optimiser's own.
type State struct {
	Model     *train.Model
	Optimiser *train.AdamW
	History   History
}

// historyName is that of a tensor with a row for each of the history's.
const historyName = "history"

// Save writes the state, and then the results that follow from it: the model, the table and the chart.
// After a crash in between, those are of an earlier step until the next save.
func (f *Folder) Save(s *State) error {
	if f.saved == nil {
		os.Remove(f.path(workName, stateName)) // Any that is there belongs to no record, and must not pass for this one's.
		if err := f.writeRecord(false); err != nil {
			return err
		}
	}
	if err := f.replace(f.path(workName, stateName), func(w io.Writer) error { return s.write(w, f.label()) }); err != nil {
		return err
	}
	if err := s.Model.SaveRounded(f.dir); err != nil {
		return err
	}
	if err := f.replace(f.path(LossesName), s.History.writeTable); err != nil {
		return err
	}
	return f.replace(f.path(ChartName), s.History.writeChart)
}

// Restore sets a new state to the folder's, if that has one. The run has at most so many steps.
// After an error the state is of no use.
func (f *Folder) Restore(s *State, steps int) error {
	if f.saved == nil {
		return nil // A user who empties the folder to start again may miss the state, which is hidden.
	}
	file, err := os.Open(f.path(workName, stateName))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	defer file.Close()
	if err := s.read(file, f.label(), steps); err != nil {
		return fmt.Errorf("%s: %w; remove that file to start the run again", file.Name(), err)
	}
	return nil
}

// label ties a state to its run.
func (f *Folder) label() checkpoint.SlotLabel {
	run, _ := json.Marshal(f.run) // It has only strings.
	return checkpoint.SlotLabel{
		Noun:    "run",
		Format:  recordFormat + ".state",
		Version: "1",
		Weights: fmt.Sprintf("%x", sha256.Sum256(run)),
	}
}

func (s *State) write(w io.Writer, label checkpoint.SlotLabel) error {
	history := tensor.New[float64](len(s.History), len(columnNames))
	for step, row := range s.History {
		for column, value := range row.columns() {
			history.Set(*value, step, column)
		}
	}
	tensors := map[string]safetensors.Entry{historyName: safetensors.FromTensor(history)}
	for _, p := range s.Model.Parameters() {
		tensors[p.Name] = safetensors.FromTensor(p.Value)
	}
	if err := checkpoint.WriteSlot(w, label, tensors); err != nil {
		return err
	}
	return s.Optimiser.Save(w)
}

func (s *State) read(r io.Reader, label checkpoint.SlotLabel, steps int) error {
	var history *tensor.Tensor[float64]
	err := checkpoint.ReadSlot(r, label, func(plan *checkpoint.SlotPlan) {
		rows := min(max(plan.Rows(historyName), 1), steps+1) // Any other number is then refused as a wrong shape.
		history = tensor.New[float64](rows, len(columnNames))
		plan.Float64s(history.Data(), historyName, history.Shape()...)
		for _, p := range s.Model.Parameters() {
			plan.Float32s(p.Value.Data(), p.Name, p.Value.Shape()...)
		}
	})
	if err != nil {
		return err
	}
	s.History = make(History, history.Shape()[0])
	for step := range s.History {
		for column, value := range s.History[step].columns() {
			*value = history.At(step, column)
		}
	}
	return s.Optimiser.Restore(r)
}
