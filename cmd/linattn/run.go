package main

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"strconv"
	"strings"

	"github.com/linattn/linattn/cmd/linattn/internal/dump"
	"github.com/linattn/linattn/internal/rule"
)

const runHelp = `Usage: linattn run [flags]
       linattn run FILE -o OUT [-rule R] [-scale S] [-norm-eps E] [-head-first] [-v-first]
                               [-strict] [-chunks N] [-workers N]

Without a file, run times forward and backward on a generated layer, and holds each
result against the float64 oracle. With one, it writes a copy that has the results
for the file's inputs: the gradients too, if it has do or dfinal_state.

Examples:
  linattn run -gate key -tokens 4096 -chunks 16,64
  linattn run -rule delta
  linattn run in.safetensors -o out.safetensors
`

// runFlags are the flags of the run command.
type runFlags struct {
	layer   layer // says what to generate, if there is no file
	file    fileFlags
	output  string
	chunks  []int
	workers int
}

func (f *runFlags) define(flags *flag.FlagSet) {
	f.layer.define(flags)
	f.file.define(flags, "gla, or what a file's names imply; a generated layer has the rule's norm on")
	flags.StringVar(&f.output, "o", "", "the `file` to write")
	flags.IntVar(&f.workers, "workers", 0, "the most goroutines to run on (default all cores)")
	flags.Func("chunks", "chunk `sizes`, with commas between; 0 is the fastest "+
		"(default 0,64,128,256, or 0 with a file)", f.addChunks)
}

func (f *runFlags) addChunks(list string) error {
	for item := range strings.SplitSeq(list, ",") {
		size, err := strconv.Atoi(item)
		if err != nil {
			return errors.New("want whole numbers with commas between")
		}
		f.chunks = append(f.chunks, size)
	}
	return nil
}

func (c console) run(args []string) error {
	var f runFlags
	flags := flag.NewFlagSet("run", flag.ContinueOnError)
	f.define(flags)
	files, err := c.parse(flags, runHelp, args)
	if err != nil {
		return err
	}

	if len(files) == 0 {
		if name := anySet(flags, "o", "scale", "norm-eps", "head-first", "v-first", "strict"); name != "" {
			return fmt.Errorf("-%s needs a file to read", name)
		}
		if f.chunks == nil {
			f.chunks = []int{0, 64, 128, 256}
		}
		f.layer.Rule = cmp.Or(f.file.Rule, dump.DefaultRule)
		return c.runLayer(f.layer, f.chunks, f.workers)
	}

	if name := anySet(flags, "batch", "tokens", "heads", "k", "v", "gate", "layer", "layers"); name != "" {
		return fmt.Errorf("-%s describes a generated layer, and cannot go with a file", name)
	}
	if len(files) > 1 || len(f.chunks) > 1 || f.output == "" {
		return errors.New("run FILE takes one file, at most one chunk size, and -o OUT")
	}
	opt := rule.Options{Workers: f.workers}
	if len(f.chunks) > 0 {
		opt.ChunkSize = f.chunks[0]
	}
	return c.runFile(files[0], f.output, f.file, opt)
}
