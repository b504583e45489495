package main

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/linattn/linattn/internal/check/rules"
	"github.com/linattn/linattn/internal/check/synth"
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

func (c console) run(args []string) error {
	var (
		l      layer
		file   fileFlags
		chunks []int
		flags  = flag.NewFlagSet("run", flag.ContinueOnError)
	)
	flags.IntVar(&l.B, "batch", 1, "sequences")
	flags.IntVar(&l.T, "tokens", 1024, "tokens in each sequence")
	flags.IntVar(&l.H, "heads", 16, "heads")
	flags.IntVar(&l.K, "k", 128, "width of the queries and keys")
	flags.IntVar(&l.V, "v", 128, "width of the values")
	flags.StringVar((*string)(&l.Gate), "gate", "",
		fmt.Sprintf("`kind` of gate, one of %v; gamma is Lightning's (default gamma for gla, token for delta, key for dplr)", synth.Gates(rules.GLA)))
	flags.IntVar(&l.index, "layer", 0, "the Lightning layer, from 0")
	flags.IntVar(&l.count, "layers", 20, "layers in the Lightning model")
	output := flags.String("o", "", "the `file` to write")
	file.define(flags, "the `rule`: gla, delta or dplr (default gla, or what a file's names imply); a generated delta layer has the norm on")
	workers := flags.Int("workers", 0, "the most goroutines to run on (default all cores)")
	flags.Func("chunks", "chunk `sizes`, with commas between; 0 is the fastest (default 0,64,128,256, or 0 with a file)", func(list string) error {
		for item := range strings.SplitSeq(list, ",") {
			size, err := strconv.Atoi(item)
			if err != nil {
				return errors.New("want whole numbers with commas between")
			}
			chunks = append(chunks, size)
		}
		return nil
	})
	files, err := c.parse(flags, runHelp, args)
	if err != nil {
		return err
	}

	if len(files) == 0 {
		if name := anySet(flags, "o", "scale", "norm-eps", "head-first", "v-first", "strict"); name != "" {
			return fmt.Errorf("-%s needs a file to read", name)
		}
		if chunks == nil {
			chunks = []int{0, 64, 128, 256}
		}
		l.Rule = cmp.Or(file.Rule, rules.GLA)
		l.Gate = cmp.Or(l.Gate, synth.Gate(rules.Of(l.Rule).UsualGate))
		return c.runLayer(l, chunks, *workers)
	}
	if name := anySet(flags, "batch", "tokens", "heads", "k", "v", "gate", "layer", "layers"); name != "" {
		return fmt.Errorf("-%s describes a generated layer, and cannot go with a file", name)
	}
	if len(files) > 1 || len(chunks) > 1 || *output == "" {
		return errors.New("run FILE takes one file, at most one chunk size, and -o OUT")
	}
	return c.runFile(files[0], *output, file, rule.Options{ChunkSize: append(chunks, 0)[0], Workers: *workers})
}

// anySet returns one of the names that the command line has set, if there is one.
func anySet(flags *flag.FlagSet, names ...string) (found string) {
	flags.Visit(func(f *flag.Flag) {
		if slices.Contains(names, f.Name) {
			found = f.Name
		}
	})
	return found
}
