package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"time"

	"github.com/VictoriaMetrics/metrics"

	"github.com/linattn/linattn/engine"
	"github.com/linattn/linattn/engine/openai"
	"github.com/linattn/linattn/internal/checkpoint"
	"github.com/linattn/linattn/model"
	"github.com/linattn/linattn/tokenizer"
)

const serveHelp = `Usage: linattn serve MODEL [flags]

Serve answers OpenAI's API with a language model, and keeps the prefixes of prompts so that it reads
each only once. MODEL is as for generate. Any address but loopback needs an API key, in the variable
` + keyVariable + ` or in the file of -keys. SIGTERM or Ctrl-C lets the running answers finish, and
a second one ends them.

Examples:
  linattn serve HuggingFaceTB/SmolLM2-135M-Instruct
  linattn serve Qwen/Qwen3.5-0.8B -precision int8 -addr :8080 -keys keys.txt
`

func (c console) serve(args []string) error {
	f := newServeFlags()
	args, err := c.parse(f.set, serveHelp, args)
	if err != nil {
		return err
	}
	if len(args) != 1 {
		return errors.New("serve takes one model")
	}
	if err := f.check(); err != nil {
		return err
	}
	if f.api.Name == "" {
		f.api.Name = args[0]
	}
	f.api.Keys, err = f.readKeys()
	if err != nil {
		return err
	}

	// An address that cannot be used is reported before the long wait for the model.
	listener, err := listen(f.address, len(f.api.Keys) > 0)
	if err != nil {
		return err
	}
	defer listener.Close()
	e, err := c.startEngine(args[0], f)
	if err != nil {
		return err
	}
	defer e.Close()

	surviveClosedPipes() // The answers matter more than the log.
	f.api.Log = slog.New(slog.NewTextHandler(c.err, nil))
	metrics.ExposeMetadata(true) // Prometheus can then tell counters from gauges.
	handler, err := openai.NewHandler(e, f.api)
	if err != nil {
		return err
	}
	return serveUntilSignal(listener, handler, e, f.api)
}

// listen refuses to open a server without keys to other machines.
func listen(address string, hasKeys bool) (net.Listener, error) {
	resolved, err := net.ResolveTCPAddr("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("-addr: %w", err)
	}
	if !hasKeys && !resolved.IP.IsLoopback() {
		return nil, fmt.Errorf("-addr %s is not loopback, so it needs an API key: set %s, or give -keys",
			address, keyVariable)
	}
	return net.ListenTCP("tcp", resolved)
}

// startEngine loads a model, and puts its settings for sampling into the flags' options.
func (c console) startEngine(name string, f *serveFlags) (*engine.Engine, error) {
	files, err := c.findModelFiles(name, f.adapter)
	if err != nil {
		return nil, err
	}
	watch := checkpoint.NewWatch(files.tokenizer)
	tok, err := tokenizer.Load(files.tokenizer)
	if err != nil {
		return nil, err
	}
	f.api.Sampling, err = model.ReadSampling(files.dir)
	if err != nil {
		return nil, err
	}
	precision, err := f.choosePrecision(files.dir)
	if err != nil {
		return nil, err
	}
	m, err := c.loadModel(files, precision, f.workers)
	if err != nil {
		return nil, err
	}
	if err := watch.CheckCompanions(); err != nil {
		return nil, err
	}
	e, err := engine.New(m, tok, f.engine)
	if err != nil {
		return nil, fmt.Errorf("with -memory %v and -streams %d: %w", f.gibibytes, f.engine.Streams, err)
	}
	return e, nil
}

// serveUntilSignal returns nil if all answers have finished after a signal.
func serveUntilSignal(listener net.Listener, handler http.Handler, e *engine.Engine, opt openai.Options) error {
	server := &http.Server{
		Handler:           handler,
		ReadHeaderTimeout: 10 * time.Second,
		IdleTimeout:       2 * time.Minute,
		MaxHeaderBytes:    64 << 10,
		ErrorLog:          slog.NewLogLogger(opt.Log.Handler(), slog.LevelError),
	}
	defer server.Close()
	signals := append(endingSignals(), os.Interrupt)
	first, stop := catch(context.Background(), signals...)
	defer stop()

	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	opt.Log.Info("serving", "url", fmt.Sprintf("http://%s/v1", listener.Addr()), "model", opt.Name,
		"max_length", e.MaxLength(), "keys", len(opt.Keys))
	select {
	case err := <-failed:
		return err
	case <-first.Done():
	}

	second, stop := catch(context.Background(), signals...)
	defer stop()
	opt.Log.Info("finishing the running answers; another signal ends them")
	err := server.Shutdown(second)
	wasInterrupted := second.Err() != nil
	if !wasInterrupted {
		return err
	}

	// Closing the engine first lets each client hear why its answer has ended.
	e.Close()
	farewell, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	_ = server.Shutdown(farewell) // A client that is too slow for that is cut off.
	return context.Cause(second)
}
