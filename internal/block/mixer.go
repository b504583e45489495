// Package block has the blocks that models are made of, each written once for every use.
//
// A block has two halves. Its settings load it, by asking a [Loader] for weights under the
// names that they have in a checkpoint. The loaded block then computes its result as a few
// steps on a [Pass]. It does no arithmetic of its own, and touches no memory except through
// those steps, so the pass alone decides how a step is run and what is kept of it.
//
// A [Scheduler] divides a call of any length into batches that a pass can hold. Package
// family reads the settings from a config.
package block

// MixerSettings are all that defines a token mixer apart from its weights.
type MixerSettings interface {
	// Shape returns the sizes of the mixer's tokens and states.
	Shape() Shape

	// Recurrence names the mixer and any settings that its states depend on. Saved slots
	// hold a digest of it, so the text for given settings must never change.
	Recurrence() string

	// Load reads the weights. The mixer is usable only if the loader then has no error.
	Load(l Loader) Mixer
}

// A Mixer is the block of a layer that carries information from token to token.
type Mixer interface {
	// Mix returns the output for the tokens x, and moves the states on by the pass's route.
	// It leaves x as it is.
	Mix(p *Pass, x Value, states *States) Value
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
