package main

import (
	"flag"
	"fmt"
	"math"
	"os"
	"strings"

	"github.com/linattn/linattn/engine"
	"github.com/linattn/linattn/engine/openai"
	"github.com/linattn/linattn/nn"
)

// keyVariable holds an API key. No flag does, since any user of a machine can see a command line.
const keyVariable = "LINATTN_API_KEY"

// serveFlags are the flags of the serve command.
type serveFlags struct {
	set *flag.FlagSet

	address   string
	keyFile   string
	adapter   string
	precision string
	workers   int
	gibibytes float64
	drafts    bool
	engine    engine.Options
	api       openai.Options
}

func newServeFlags() *serveFlags {
	set := flag.NewFlagSet("serve", flag.ContinueOnError)
	f := &serveFlags{set: set}
	set.StringVar(&f.address, "addr", "127.0.0.1:8080", "listen on this `address`")
	set.StringVar(&f.keyFile, "keys", "", "accept the API keys in this `file`, which has one on each line")
	set.StringVar(&f.api.Name, "name", "", "the model's `name` in requests (default MODEL)")
	set.IntVar(&f.api.MaxTokens, "tokens", 32768, "the most tokens in a chat's answer, unless the request sets a limit")
	defineAdapter(set, &f.adapter)
	set.StringVar(&f.precision, "precision", nn.Float32.String(),
		"multiply in this `type`: float32, bfloat16, int8 or int4. A quantised file defaults to int8")
	set.IntVar(&f.workers, "workers", 0, "the most goroutines to run the model on (default all cores)")
	set.Float64Var(&f.gibibytes, "memory", 2, "the `GiB` that running answers and the cache share, beside the weights")
	set.IntVar(&f.engine.Streams, "streams", 16, "the most answers that run at once")
	set.IntVar(&f.engine.Queue, "queue", 256, "the most answers that wait; more get status 429")
	set.BoolVar(&f.drafts, "drafts", true, "draft tokens by looking them up in the prompt")
	return f
}

// check refuses values that are out of range, and completes the engine's options.
func (f *serveFlags) check() error {
	const gibibyte = 1 << 30
	bytes := f.gibibytes * gibibyte
	switch {
	case !(1 <= bytes && bytes < math.MaxInt64):
		return fmt.Errorf("-memory is %v, want a positive number of GiB", f.gibibytes)
	case f.api.MaxTokens < 1:
		return fmt.Errorf("-tokens is %d, want at least 1", f.api.MaxTokens)
	case f.engine.Streams < 1:
		return fmt.Errorf("-streams is %d, want at least 1", f.engine.Streams)
	case f.engine.Queue < 1:
		return fmt.Errorf("-queue is %d, want at least 1", f.engine.Queue)
	}
	f.engine.Memory = int64(bytes)
	f.engine.NoDrafts = !f.drafts
	_, err := precisionNamed(f.precision)
	return err
}

func (f *serveFlags) choosePrecision(dir string) (nn.Precision, error) {
	if anySet(f.set, "precision") == "" {
		return defaultPrecision(dir)
	}
	return precisionNamed(f.precision)
}

// readKeys returns the key in the environment and those in the file. A source that is named but has no key is
// an error, since the server would then accept any.
func (f *serveFlags) readKeys() ([]string, error) {
	var keys []string
	if value, isSet := os.LookupEnv(keyVariable); isSet {
		key := strings.TrimSpace(value)
		if key == "" {
			return nil, fmt.Errorf("%s is empty; give it a key, or unset it", keyVariable)
		}
		keys = append(keys, key)
	}
	if anySet(f.set, "keys") == "" {
		return keys, nil
	}
	listed, err := readKeyFile(f.keyFile)
	if err != nil {
		return nil, fmt.Errorf("-keys: %w", err)
	}
	return append(keys, listed...), nil
}

// readKeyFile passes over blank lines, and over comments, which start with #.
func readKeyFile(path string) ([]string, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	text, err := readText(file)
	if err != nil {
		return nil, err
	}
	var keys []string
	for line := range strings.Lines(text) {
		key := strings.TrimSpace(line)
		if key != "" && !strings.HasPrefix(key, "#") {
			keys = append(keys, key)
		}
	}
	if len(keys) == 0 {
		return nil, fmt.Errorf("%s has no key", path)
	}
	return keys, nil
}
