// Linattn runs language models and linear attention, and checks other kernels'
// results against a float64 oracle.
//
// Usage:
//
//	linattn generate MODEL [PROMPT]      answer a prompt with a language model
//	linattn serve MODEL [flags]          answer OpenAI's API with a language model
//	linattn score MODEL FILE [flags]     give a text's perplexity, and the cost of a precision
//	linattn train MODEL DATA -o DIR      fine-tune a model on chats or text
//	linattn merge MODEL -o DIR [flags]   add an adapter to a model's weights
//	linattn run [flags]                  time and check a generated layer
//	linattn run FILE -o OUT [flags]      compute the results for a file's inputs
//	linattn check FILE [flags]           say whether a file's results are right
//	linattn version
//
// A model is a transformers folder, a GGUF file or a hub id. The files of run and check are safetensors;
// docs/checking.md lists the names in them. Each command explains its flags under -h.
//
// The exit status is 0 for right, 1 for wrong, and 2 for a file or flag that
// cannot be used. After a signal it is 128 plus its number, so 130 after Ctrl-C,
// unless serve has finished its answers.
package main

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"runtime"
	"runtime/debug"

	"github.com/linattn/linattn/tensor"
)

const usage = `linattn runs language models and linear attention, and checks other kernels against float64.

Examples:
  linattn generate MODEL "Why is the sky blue?"   answer with a model's folder, or its hub id
  linattn serve MODEL -addr 127.0.0.1:8080        answer OpenAI's API
  linattn score MODEL book.txt -precision int8    give the perplexity, and what int8 changes
  linattn train MODEL chats.jsonl -o tuned        fine-tune, and save an adapter
  linattn merge MODEL -adapter tuned -o merged    add an adapter to the weights
  linattn run                                     time and check a Lightning layer
  linattn run -gate key -tokens 4096 -chunks 16   the same for GLA
  linattn run in.safetensors -o out.safetensors   compute the results for a file's inputs
  linattn check dump.safetensors                  say whether a kernel's results are right
  linattn check dump.safetensors -chunk 64 -json  the same for CI
  linattn version                                 show the version and the instruction set

"linattn COMMAND -h" lists the flags of a command.
Exit status: 0 right, 1 wrong, 2 a file or flag that cannot be used.
`

// These are the exit statuses.
const (
	statusRight    = 0
	statusWrong    = 1
	statusUnusable = 2
)

// errWrong means that a report has been printed, and has a wrong result in it.
var errWrong = errors.New("wrong result")

func main() {
	// A file's tensors are most of the heap and have no pointers, so collecting often
	// is cheap, and keeps the memory near their size.
	debug.SetGCPercent(25)
	c := console{
		in:            os.Stdin,
		out:           os.Stdout,
		err:           os.Stderr,
		outIsTerminal: isTerminal(os.Stdout),
		errIsTerminal: isTerminal(os.Stderr),
	}
	os.Exit(c.execute(os.Args[1:]))
}

// execute runs a command line and returns its exit status.
func (c console) execute(args []string) int {
	c = c.guarded()
	if len(args) == 0 {
		fmt.Fprint(c.err, usage)
		return statusUnusable
	}
	var err error
	switch args[0] {
	case "generate":
		err = c.generate(args[1:])
	case "serve":
		err = c.serve(args[1:])
	case "score":
		err = c.score(args[1:])
	case "train":
		err = c.train(args[1:])
	case "merge":
		err = c.merge(args[1:])
	case "run":
		err = c.run(args[1:])
	case "check":
		err = c.check(args[1:])
	case "version", "-version", "--version":
		c.version()
	case "help", "-h", "-help", "--help":
		fmt.Fprint(c.out, usage)
	default:
		err = fmt.Errorf("unknown command %q, want generate, serve, score, train, merge, run, check or version", args[0])
	}
	signal, isSignal := errors.AsType[signalError](err)
	switch {
	case isSignal:
		return signal.status()
	case err == nil || errors.Is(err, flag.ErrHelp):
		return statusRight
	case errors.Is(err, errWrong):
		return statusWrong
	}
	c.printError(err)
	return statusUnusable
}

func (c console) version() {
	build, _ := debug.ReadBuildInfo() // every binary that is built from a module has this
	fmt.Fprintf(c.out, "linattn %s, %s kernels, %s %s/%s\n",
		build.Main.Version, tensor.InstructionSet(), runtime.Version(), runtime.GOOS, runtime.GOARCH)
}
