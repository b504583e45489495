package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"math"
	"slices"

	"github.com/linattn/linattn/cmd/linattn/internal/dump"
	"github.com/linattn/linattn/internal/check/rules"
)

// parse takes flags both before and after the file names, and returns those names. It prints the
// help if that is asked for, and then returns [flag.ErrHelp].
func (c console) parse(flags *flag.FlagSet, help string, args []string) (files []string, err error) {
	flags.SetOutput(io.Discard)
	for {
		err = flags.Parse(args)
		if err != nil || flags.NArg() == 0 {
			break
		}
		files = append(files, flags.Arg(0))
		args = flags.Args()[1:]
	}
	if errors.Is(err, flag.ErrHelp) {
		fmt.Fprint(c.out, help, "\nFlags:\n")
		flags.SetOutput(c.out)
		flags.PrintDefaults()
	}
	return files, err
}

// anySet returns one of these flags that the command line has set, or "" if it has set none.
func anySet(flags *flag.FlagSet, names ...string) (found string) {
	flags.Visit(func(f *flag.Flag) {
		if slices.Contains(names, f.Name) {
			found = f.Name
		}
	})
	return found
}

// checkNotNegative returns an error unless a flag's value is finite, and positive or its default of 0.
func checkNotNegative(name string, value float64) error {
	if 0 <= value && value <= math.MaxFloat64 {
		return nil
	}
	return fmt.Errorf("-%s is %v, want a positive finite number", name, value)
}

// fileFlags say how to read a dump.
type fileFlags struct {
	dump.Options
	strict bool
}

// define adds the flags to a set. defaultRule says which rule is used if none is named.
func (f *fileFlags) define(flags *flag.FlagSet, defaultRule string) {
	flags.Float64Var(&f.Scale, "scale", 0, "the factor on the file's output (default: the file's own, or 1/√K)")
	flags.Float64Var(&f.NormEpsilon, "norm-eps", 0, "divide the file's q and k by √(Σx² + `E`) first")
	flags.BoolVar(&f.HeadFirst, "head-first", false, "the file's tensors are [B,H,T,·]")
	flags.BoolVar(&f.ValueFirst, "v-first", false, "the file's states are [N,H,V,K]")
	flags.BoolVar(&f.strict, "strict", false, "refuse a file that has a name which is not used")
	flags.Func("rule", fmt.Sprintf("the `rule`, one of %v (default: %s)", rules.All, defaultRule), f.setRule)
}

func (f *fileFlags) setRule(name string) error {
	for _, r := range rules.All {
		if r.Name == name {
			f.Rule = r
			return nil
		}
	}
	return fmt.Errorf("want one of %v", rules.All)
}

func (f *fileFlags) check() error { return checkNotNegative("norm-eps", f.NormEpsilon) }

func (f *fileFlags) checkUnused(p *dump.Problem) error {
	if f.strict && len(p.Unused) > 0 {
		return fmt.Errorf("-strict is set, and these names are not used: %q", p.Unused)
	}
	return nil
}
