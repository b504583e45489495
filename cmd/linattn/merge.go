package main

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"os"

	"github.com/linattn/linattn/tokenizer"
	"github.com/linattn/linattn/train"
)

const mergeHelp = `Usage: linattn merge MODEL -adapter ADAPTER -o DIR [flags]

Merge adds a LoRA adapter to a model's weights, and saves the result as one whole model in a new
folder. MODEL and ADAPTER are paths or hub ids. If MODEL has an adapter, or is one, it is enough.
The weights keep the checkpoint's own type, so the model keeps its size.

Example:
  linattn merge HuggingFaceTB/SmolLM2-135M-Instruct -adapter tuned -o merged
`

func (c console) merge(args []string) error {
	flags := flag.NewFlagSet("merge", flag.ContinueOnError)
	var adapter string
	defineAdapter(flags, &adapter)
	out := flags.String("o", "", "the `folder` to save the model in, which must be new or empty")
	isExact := flags.Bool("float32", false, "save the weights without rounding them to 16 bits, in twice the room")
	args, err := c.parse(flags, mergeHelp, args)
	if err != nil {
		return err
	}
	if len(args) != 1 || *out == "" {
		return errors.New("merge takes a model, and -o with the folder to save it in")
	}
	if err := checkEmpty(*out); err != nil {
		return err
	}

	files, err := c.findModelFiles(args[0], adapter)
	if err != nil {
		return err
	}
	m, err := train.Merge(files.dir, cmp.Or(files.adapter, files.dir), train.Options{})
	if err != nil {
		return err
	}
	save := m.SaveRounded
	if *isExact {
		save = m.Save
	}
	if err := save(*out); err != nil {
		return err
	}
	if _, err := tokenizer.Load(*out); err != nil { // A GGUF file's tokenizer has no files to copy.
		fmt.Fprintf(c.err, "%s has no tokenizer that can be read. To run it, copy the original model's there.\n", *out)
	}
	return nil
}

// checkEmpty returns an error unless a folder is empty or does not exist.
func checkEmpty(dir string) error {
	entries, err := os.ReadDir(dir)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case len(entries) > 0:
		return fmt.Errorf("%s is not empty, want a new folder", dir)
	}
	return err
}
