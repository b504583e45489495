package main

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/linattn/linattn/cmd/linattn/internal/dataset"
	"github.com/linattn/linattn/cmd/linattn/internal/runfolder"
	"github.com/linattn/linattn/internal/checkpoint"
	"github.com/linattn/linattn/nn"
	"github.com/linattn/linattn/tokenizer"
	"github.com/linattn/linattn/train"
)

const trainHelp = `Usage: linattn train MODEL DATA... -o DIR [flags]

Train fine-tunes a model, and saves a LoRA adapter in DIR, or with -full a whole model. MODEL is a
transformers folder, a GGUF file, or a hub id. A folder with only a config and a tokenizer is trained
from nothing. After Ctrl-C or a kill, the same command resumes.

DATA is plain text, or JSON Lines in any of these forms:
  {"messages": [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hello!"}]}
  {"prompt": "2 + 2 =", "completion": " 4"}
  {"text": "All of this is learned."}

Examples:
  linattn train HuggingFaceTB/SmolLM2-135M-Instruct chats.jsonl -o tuned
  linattn generate HuggingFaceTB/SmolLM2-135M-Instruct -adapter tuned "Hi"
`

func (c console) train(args []string) error {
	f := newTrainFlags()
	args, err := c.parse(f.set, trainHelp, args)
	if err != nil {
		return err
	}
	if len(args) < 2 {
		return errors.New("train takes a model and a file of examples")
	}
	if err := f.check(); err != nil {
		return err
	}
	t := &trainer{console: c, flags: f, modelName: args[0], dataPaths: args[1:]}

	// These faults should not wait for a download.
	for _, path := range append(slices.Clone(t.dataPaths), f.eval) {
		if _, err := os.Stat(path); path != "" && err != nil {
			return err
		}
	}
	t.folder, err = runfolder.Open(f.out)
	if err != nil {
		return err
	}
	defer t.close()

	if err := t.prepare(); err != nil {
		return err
	}
	if t.folder.IsFinished() {
		fmt.Fprintf(c.err, "The run in %s has already finished.\n", f.out)
	} else if err := t.run(); err != nil {
		return err
	}
	t.showResult()
	return nil
}

// A trainer is one train command.
type trainer struct {
	console
	flags     *trainFlags
	modelName string
	dataPaths []string

	folder *runfolder.Folder
	runfolder.State
	base      base
	tokenizer *tokenizer.Tokenizer

	data, evalData    *dataset.Set // The second is nil without -eval.
	training, heldOut dataset.Selection
}

func (t *trainer) close() {
	for _, set := range []*dataset.Set{t.data, t.evalData} {
		if set != nil {
			set.Close()
		}
	}
	t.folder.Close()
}

// prepare loads the model and the examples, and checks that the folder has no other run.
func (t *trainer) prepare() error {
	if err := t.loadBase(); err != nil {
		return err
	}
	if err := t.readExamples(); err != nil {
		return err
	}
	run := runfolder.Run{
		Base:  fmt.Sprintf("%x", sha256.Sum256([]byte(t.base.config+t.Model.Origin()))),
		Data:  t.data.Digest(),
		Flags: t.flags.deciding(),
	}
	if t.evalData != nil {
		run.HeldOut = t.evalData.Digest()
	}
	return t.folder.Begin(run)
}

// A base is the model that a run starts from.
type base struct {
	hasWeights bool
	isGGUF     bool
	config     string // or "" for a GGUF file, whose settings count with its weights
}

func readBase(source *checkpoint.Source) (base, error) {
	b := base{hasWeights: !source.HasNoWeights(), isGGUF: source.GGUF() != nil}
	if b.isGGUF {
		return b, nil
	}
	config, err := source.Config()
	if err != nil {
		return base{}, err
	}
	b.config = config.Canonical()
	return b, nil
}

func (t *trainer) loadBase() error {
	path, err := t.findModel(t.modelName)
	if err != nil {
		return err
	}
	if baseOf(path) != "" {
		return fmt.Errorf(`%s is only an adapter; train its base, or the model that "linattn merge" makes of it`,
			t.modelName)
	}
	watch := checkpoint.NewWatch(path)
	t.base, err = checkpoint.Load(path, readBase)
	if err != nil {
		return err
	}
	if t.base.isGGUF && t.flags.full {
		return errors.New("-full would save a folder with no tokenizer, since a GGUF file's cannot be written out; " +
			"train an adapter, or give the model's transformers folder")
	}
	if err := t.flags.settleMethod(t.base.hasWeights); err != nil {
		return err
	}
	t.tokenizer, err = tokenizer.Load(path)
	if err != nil {
		return err
	}
	t.Model, err = t.newModel(path)
	if err != nil {
		return err
	}
	return watch.Check()
}

func (t *trainer) newModel(path string) (*train.Model, error) {
	f := t.flags
	precision, err := precisionNamed(cmp.Or(f.precision, nn.Float32.String()))
	if err != nil {
		return nil, err
	}
	opt := train.Options{Workers: f.workers, Recompute: f.recompute, KeepActivations: !f.recompute, Precision: precision}
	switch {
	case !t.base.hasWeights:
		return train.New(path, f.seed, opt)
	case f.full:
		return train.Load(path, opt)
	}
	adapter := train.AdapterOptions{Rank: f.rank, Alpha: f.alpha, Seed: f.seed, BaseName: t.modelName}
	if f.targets != "" {
		adapter.Targets = strings.Split(strings.ReplaceAll(f.targets, " ", ""), ",")
	}
	return train.NewAdapter(path, adapter, opt)
}

// readExamples reads the files, and divides their examples into those to train on and those to hold out.
func (t *trainer) readExamples() (err error) {
	f := t.flags
	if err := f.settlePiece(t.Model.Positions()); err != nil {
		return err
	}
	t.data, err = t.readSet(t.dataPaths)
	if err != nil {
		return err
	}
	if err := f.settleHoldOut(t.data.Examples); err != nil {
		return err
	}
	shuffled := t.data.All().Shuffled(f.seed, 0)
	t.heldOut = shuffled.Slice(0, f.holdOut)
	t.training = shuffled.Slice(f.holdOut, shuffled.Len)

	if f.eval != "" {
		t.evalData, err = t.readSet([]string{f.eval})
		if err != nil {
			return err
		}
		t.heldOut = t.evalData.All()
	}
	return f.settleSteps(t.training.Len, t.heldOut.Len)
}

func (t *trainer) readSet(paths []string) (*dataset.Set, error) {
	progress := t.newProgressLine("Reading the examples")
	set, err := dataset.Read(paths, dataset.Options{
		Tokenizer:  t.tokenizer,
		Vocabulary: t.Model.Vocabulary(),
		Positions:  t.Model.Positions(),
		Piece:      t.flags.piece,
		Progress:   progress.show,
	})
	progress.erase()
	if err != nil {
		return nil, err
	}
	for _, note := range set.Notes {
		fmt.Fprintln(t.err, note)
	}
	return set, nil
}
