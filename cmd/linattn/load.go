package main

import (
	"context"
	"fmt"

	"github.com/linattn/linattn/hub"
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

func (c console) loadModel(dir string, precision nn.Precision, workers int) (*model.Model, error) {
	if precision == nn.BFloat16 && !simd.Fastest().FastBFloat16() {
		fmt.Fprintln(c.err, "This CPU has no faster way to multiply in bfloat16, so the model multiplies in float32. "+
			"-precision int8 saves time and memory.")
	}
	progress := c.newProgressLine("Loading the model")
	defer progress.erase()
	return model.Load(dir, model.Options{Precision: precision, Workers: workers, Progress: progress.show})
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
