package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"

	"github.com/linattn/linattn/hub"
	"github.com/linattn/linattn/internal/checkpoint"
	"github.com/linattn/linattn/internal/simd"
	"github.com/linattn/linattn/model"
	"github.com/linattn/linattn/nn"
)

// findModel returns the folder for a path or a hub id, and downloads it if need be.
func (c console) findModel(name string) (string, error) {
	progress := c.newProgressLine("")
	defer progress.erase()
	var current string
	return hub.Resolve(context.Background(), name, hub.Options{
		Progress: func(file string, done, total int64) {
			if file != current {
				current = file
				progress.erase()
				progress.label = "Downloading " + file
				if total >= 1e6 {
					progress.label += fmt.Sprintf(" (%.1f MB)", float64(total)/1e6)
				}
				if !c.errIsTerminal {
					fmt.Fprintln(c.err, progress.label) // A log should show what took so long.
				}
			}
			progress.show(done, total)
		},
		Notify: func(message string) {
			progress.erase()
			fmt.Fprintln(c.err, "linattn:", message)
		},
	})
}

// defineAdapter adds the flag -adapter to a set.
func defineAdapter(set *flag.FlagSet, adapter *string) {
	set.Func("adapter", "apply the LoRA adapter in this `folder`, or with this hub id", func(name string) error {
		if name == "" {
			return errors.New("want a folder or a hub id") // A script's unset variable must not run the base.
		}
		*adapter = name
		return nil
	})
}

// modelFiles are the paths of a model's parts.
type modelFiles struct {
	dir       string
	adapter   string // or "", unless one lies elsewhere than beside the weights
	tokenizer string // the adapter's folder if that has one, since a tuned model may have a template of its own
}

// findModelFiles is findModel for a model and an adapter, which may be "". A model that is only an adapter stands
// for that on the base which it names, as in transformers.
func (c console) findModelFiles(name, adapter string) (files modelFiles, err error) {
	files.dir, err = c.findModel(name)
	if err != nil {
		return files, err
	}
	if adapter != "" {
		files.adapter, err = c.findModel(adapter)
		if err != nil {
			return files, fmt.Errorf("-adapter: %w", err)
		}
	} else if base := baseOf(files.dir); base != "" {
		files.adapter = files.dir
		files.dir, err = c.findModel(base)
		if err != nil {
			return files, fmt.Errorf("%s is an adapter for %.200q, which cannot be found; "+
				"name its base, and give it as -adapter: %w", name, base, err)
		}
	}
	files.tokenizer = files.dir
	if files.adapter != "" && hasTokenizer(files.adapter) {
		files.tokenizer = files.adapter
	}
	return files, nil
}

func hasTokenizer(dir string) bool {
	_, err := os.Stat(filepath.Join(dir, "tokenizer.json"))
	return err == nil
}

// baseOf returns the path or the hub id of the base, if a folder has only an adapter and that names one.
func baseOf(dir string) string {
	name, revision := checkpoint.AdapterBase(dir)
	if _, err := os.Stat(name); err != nil && name != "" && revision != "" {
		return name + "@" + revision
	}
	return name
}

func (c console) loadModel(files modelFiles, precision nn.Precision, workers int) (*model.Model, error) {
	if precision == nn.BFloat16 && !simd.Fastest().FastBFloat16() {
		fmt.Fprintln(c.err, "This CPU has no faster way to multiply in bfloat16, so the model multiplies in float32. "+
			"-precision int8 saves time and memory.")
	}
	progress := c.newProgressLine("Loading the model")
	defer progress.erase()
	opt := model.Options{Adapter: files.adapter, Precision: precision, Workers: workers, Progress: progress.show}
	return model.Load(files.dir, opt)
}

func precisionNamed(name string) (nn.Precision, error) {
	precisions := []nn.Precision{nn.Float32, nn.BFloat16, nn.Int8, nn.Int4}
	for _, p := range precisions {
		if p.String() == name {
			return p, nil
		}
	}
	return 0, fmt.Errorf("the precision is %q, want one of %v", name, precisions)
}
