// Package block has the blocks that models are made of, each written once for every use.
//
// A block has two halves. Its settings load it, by asking a [Loader] for weights under the
// names that they have in a checkpoint. The loaded block then computes its result as a few
// steps on a [Pass]. It does no arithmetic of its own, and touches no memory except through
// those steps, so the pass alone decides how a step is run and what is kept of it.
//
// Each kind of step has a file step_*.go, with the piece that holds its weights. A [Model] is
// a list of blocks that add to a residual stream. A [Scheduler] divides a call of any length into
// batches that a pass can hold. Package family reads the settings from a config.
//
// A [Trainer] runs the same blocks on a pass with a tape, where each step also records its backward
// pass. Those are in the files train_*.go.
package block

// Settings are all that defines a block apart from its weights.
type Settings interface {
	// Load reads the weights. The block is usable only if the loader then has no error.
	Load(l Loader) Block
}

// A Block computes an output for each token, of the same width as the token.
type Block interface {
	// Forward returns the output for the tokens x, and leaves x as it is. A mixer moves its
	// states on by the pass's route. Any other block gets nil for them.
	Forward(p *Pass, x Value, states *States) Value
}

// MixerSettings are the settings of a block that carries a state of fixed size from token to token.
type MixerSettings interface {
	Settings

	// Shape returns the sizes of the mixer's tokens and states.
	Shape() Shape

	// Recurrence names the mixer and any settings that its states depend on. Saved slots
	// hold a digest of it, so the text for given settings must never change.
	Recurrence() string
}

// A Shape is the sizes that a mixer's callers and states must agree with.
type Shape struct {
	Hidden int // the width of a token

	// The operator has a state of KeyWidth by ValueWidth for each head.
	Heads, KeyWidth, ValueWidth int

	// Both of these are 0 if there is no convolution.
	ConvChannels, ConvTaps int
}

// pastTokens returns how many inputs the convolution remembers.
func (s Shape) pastTokens() int { return max(s.ConvTaps-1, 0) }

// SlotBytes returns the memory that one request's states take.
func (s Shape) SlotBytes() int {
	const float32Size = 4
	return float32Size * (s.Heads*s.KeyWidth*s.ValueWidth + s.pastTokens()*s.ConvChannels)
}

// queryKeyEpsilon is the ε with which Gated DeltaNet and KDA normalise queries and keys.
// Their code fixes it, whatever the config says.
const queryKeyEpsilon = 1e-6
