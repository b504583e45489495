package block

// ResidualSettings describe one addition to a model's stream of tokens: h + Σ branch(norm(h)).
// A layer is one or two of these.
type ResidualSettings struct {
	Prefix   string // of all the names, such as "layers.0."
	Norm     string
	Branches []Branch
}

// A Branch is one block of a residual.
type Branch struct {
	Prefix     string // of the block's names, such as "mlp."
	Block      Settings
	Multiplier float64 // of the block's output, or 0 for none
}

// A Residual is the loaded form of [ResidualSettings].
type Residual struct {
	norm     *Norm
	branches []branch
}

type branch struct {
	block      Block
	multiplier *Multiplier
	mixer      int // the index of its states among a model's, or notMixer
}

const notMixer = -1

// Forward returns the stream after the addition, given the states of all the model's mixers.
// It consumes h, and keeps no other value.
func (r *Residual) Forward(p *Pass, h Value, mixers []*States) Value {
	defer p.release(p.mark())
	x := p.NormOfCopy(r.norm, h)
	for _, b := range r.branches {
		var states *States
		if b.mixer != notMixer {
			states = mixers[b.mixer]
		}
		h = p.Add(h, p.Scale(b.multiplier, b.block.Forward(p, x, states)))
	}
	return h
}
