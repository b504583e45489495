package main

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/linattn/linattn/internal/work"
)

// trainFlags are the flags of the train command. Many have a default that depends on the model or on the data,
// which is filled in once those are known.
type trainFlags struct {
	set *flag.FlagSet

	out, eval string

	full               bool
	rank               int
	alpha              float64
	targets, precision string

	steps, epochs, batch, piece int
	holdOut, evalEvery          int
	seed                        uint64

	schedule
	weightDecay, clip float64

	saveEvery time.Duration
	recompute bool
	workers   int
}

const (
	defaultTrainingPiece = 512

	// One example in so many is held out, once there are enough that the user can spare some.
	holdOutOneIn, enoughToHoldOut, mostHeldOut = 20, 40, 100
)

func newTrainFlags() *trainFlags {
	set := flag.NewFlagSet("train", flag.ContinueOnError)
	f := &trainFlags{set: set}
	set.StringVar(&f.out, "o", "", "the `folder` for the result, which is new, empty, or has this run to resume")
	set.BoolVar(&f.full, "full", false, "train every weight, and save a whole model")
	set.IntVar(&f.rank, "rank", 16, "the adapter's rank")
	set.Float64Var(&f.alpha, "alpha", 0, "scale the adapter by `A` ÷ rank (default twice the rank)")
	set.StringVar(&f.targets, "targets", "",
		"adapt the projections of these `names`, such as q_proj,v_proj (default all the large ones)")
	set.StringVar(&f.precision, "precision", "",
		"keep the adapter's base in this `type`, such as int8 or int4 (default as it is stored)")

	set.IntVar(&f.epochs, "epochs", 3, "go through the examples `N` times")
	set.IntVar(&f.steps, "steps", 0, "make `N` updates, in place of -epochs")
	set.IntVar(&f.batch, "batch", 8, "learn from `N` examples in each update; more take no more memory")
	set.IntVar(&f.piece, "piece", 0, fmt.Sprintf(
		"split a text into examples of `N` tokens (default %d, or the model's positions if fewer)", defaultTrainingPiece))
	set.Uint64Var(&f.seed, "seed", 0, "the seed of the shuffle, the held-out examples and new weights")

	set.Float64Var(&f.rate, "rate", 0, "the highest learning rate (default 2e-4; 2e-5 with -full; 1e-3 from nothing)")
	set.StringVar(&f.shape, "schedule", "linear", "the rate's `shape` after the warm-up: linear, cosine or constant")
	set.IntVar(&f.warmUp, "warm-up", 0, "raise the rate over `N` updates (default one in twenty)")
	set.Float64Var(&f.weightDecay, "weight-decay", 0, "AdamW's weight decay (default 0; 0.1 from nothing)")
	set.Float64Var(&f.clip, "clip", 1, "scale the gradient down to this `norm`, unless that is 0")

	set.StringVar(&f.eval, "eval", "", "take the held-out examples from this `file`")
	set.IntVar(&f.holdOut, "hold-out", 0, fmt.Sprintf(
		"hold out `N` of the examples (default one in %d, up to %d, if there are %d)",
		holdOutOneIn, mostHeldOut, enoughToHoldOut))
	set.IntVar(&f.evalEvery, "eval-every", 0, "measure the held-out loss every `N` updates (default up to ten times)")

	set.DurationVar(&f.saveEvery, "save-every", 0, "save after this much `time` (default 1m; 10m for a whole model)")
	set.BoolVar(&f.recompute, "recompute", true, "run each block twice, to keep less; false is faster")
	set.IntVar(&f.workers, "workers", 0, "the most goroutines to run on (default all cores)")
	return f
}

func (f *trainFlags) isSet(name string) bool { return anySet(f.set, name) != "" }

// orDefault sets a flag that the command line has not.
func orDefault[T any](f *trainFlags, name string, value *T, fallback T) {
	if !f.isSet(name) {
		*value = fallback
	}
}

func (f *trainFlags) check() error {
	inRange := func(name string, value, least int) error {
		const most = 1 << 30
		if f.isSet(name) && (value < least || value > most) {
			return fmt.Errorf("-%s is %d, want %d to %d", name, value, least, most)
		}
		return nil
	}
	positive := func(name string, value float64) error {
		if f.isSet(name) && !(value > 0 && value <= math.MaxFloat32) {
			return fmt.Errorf("-%s is %v, want a positive finite number", name, value)
		}
		return nil
	}
	exclusive := func(a, b string) error {
		if f.isSet(a) && f.isSet(b) {
			return fmt.Errorf("-%s and -%s are both set, want one of them", a, b)
		}
		return nil
	}
	switch {
	case f.out == "":
		return errors.New("train needs a folder for its result: -o DIR")
	case f.saveEvery < 0:
		return fmt.Errorf("-save-every is %v, want 0 or more", f.saveEvery)
	case decays[f.shape] == nil:
		return fmt.Errorf("-schedule is %q, want linear, cosine or constant", f.shape)
	}
	return cmp.Or(
		inRange("rank", f.rank, 1), inRange("epochs", f.epochs, 1), inRange("steps", f.steps, 1),
		inRange("batch", f.batch, 1), inRange("piece", f.piece, 1), inRange("eval-every", f.evalEvery, 1),
		inRange("warm-up", f.warmUp, 0), inRange("hold-out", f.holdOut, 0), inRange("workers", f.workers, 0),
		positive("rate", f.rate), positive("alpha", f.alpha),
		checkNotNegative("weight-decay", f.weightDecay), checkNotNegative("clip", f.clip),
		exclusive("steps", "epochs"), exclusive("eval", "hold-out"),
	)
}

// settleMethod fills in the defaults that depend on what is trained.
func (f *trainFlags) settleMethod(hasWeights bool) error {
	adapterFlag := anySet(f.set, "rank", "alpha", "targets", "precision")
	switch {
	case adapterFlag != "" && f.full:
		return fmt.Errorf("-%s is for an adapter, and -full makes none", adapterFlag)
	case adapterFlag != "" && !hasWeights:
		return fmt.Errorf("-%s is for an adapter, and the model has no weights to adapt", adapterFlag)
	case !hasWeights:
		f.full = true
		orDefault(f, "rate", &f.rate, 1e-3)
		orDefault(f, "weight-decay", &f.weightDecay, 0.1)
	case f.full:
		orDefault(f, "rate", &f.rate, 2e-5)
	default:
		orDefault(f, "rate", &f.rate, 2e-4)
		orDefault(f, "alpha", &f.alpha, 2*float64(f.rank))
	}
	orDefault(f, "save-every", &f.saveEvery, time.Minute)
	if f.full {
		orDefault(f, "save-every", &f.saveEvery, 10*time.Minute) // A save writes 14 bytes or more for each weight.
	}
	return nil
}

func (f *trainFlags) settlePiece(positions int) error {
	orDefault(f, "piece", &f.piece, min(defaultTrainingPiece, positions))
	if f.piece > positions {
		return fmt.Errorf("-piece is %d, and the model has only %d positions", f.piece, positions)
	}
	return nil
}

func (f *trainFlags) settleHoldOut(examples int) error {
	if f.eval == "" && examples >= enoughToHoldOut {
		orDefault(f, "hold-out", &f.holdOut, min(examples/holdOutOneIn, mostHeldOut))
	}
	if f.holdOut >= examples {
		return fmt.Errorf("-hold-out is %d, which leaves none of the %d examples to train on", f.holdOut, examples)
	}
	return nil
}

// settleSteps fills in the defaults that depend on how many examples are trained on and held out.
func (f *trainFlags) settleSteps(training, heldOut int) error {
	steps := int64(f.epochs) * int64(work.CeilDiv(training, f.batch))
	orDefault(f, "steps", &f.steps, int(min(steps, math.MaxInt32-1)))
	orDefault(f, "warm-up", &f.warmUp, f.steps/20)
	if f.warmUp >= f.steps {
		return fmt.Errorf("-warm-up is %d, want fewer than the %d updates", f.warmUp, f.steps)
	}

	// To measure an example takes about a third of the time to learn it, so this spends at most a tenth on that.
	affordable := work.CeilDiv(3*heldOut, min(f.batch, training))
	orDefault(f, "eval-every", &f.evalEvery, max(work.CeilDiv(f.steps, 10), affordable))
	return nil
}

// deciding returns the values of the flags that decide the result. Saved runs hold them.
func (f *trainFlags) deciding() map[string]string {
	// The examples of -eval count by their digest, and -epochs by the steps that it gives.
	others := []string{"o", "eval", "epochs", "save-every", "recompute", "workers"}
	values := map[string]string{}
	f.set.VisitAll(func(setting *flag.Flag) {
		if !slices.Contains(others, setting.Name) {
			values[setting.Name] = setting.Value.String()
		}
	})
	return values
}
