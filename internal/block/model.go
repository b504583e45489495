package block

import (
	"context"
	"math"

	"github.com/linattn/linattn/internal/attention"
	"github.com/linattn/linattn/internal/simd"
)

// ModelSettings are all that defines a language model apart from its weights.
type ModelSettings struct {
	Vocabulary, Hidden int
	Positions          int // the most tokens in a sequence
	Norms              NormStyle
	Residuals          []ResidualSettings

	// These names are whole, short of ".weight". Head is Embedding if the two are tied.
	Embedding, FinalNorm, Head string

	// Either of these is 0 if there is none.
	EmbeddingMultiplier, LogitMultiplier float64
}

// A Model is a language model. Its logits for some tokens are
//
//	h := m.Embed(p, tokens)
//	for _, r := range m.Residuals {
//		h = r.Forward(p, h, mixers)
//	}
//	logits := p.Project(m.Head, m.Finish(p, h))
type Model struct {
	Residuals []*Residual
	Head      *Projection

	// Mixers has the shape of each mixer's states.
	Mixers []Shape

	// MayOverflow says that the weights are so large that some tokens could give a NaN or an Inf.
	MayOverflow bool

	embedding                            *Projection
	finalNorm                            *Norm
	embeddingMultiplier, logitMultiplier *Multiplier
	layouts                              []attention.Layout // of the softmax layers, in the cache's pages

	// The residuals from this index on treat each token alone.
	firstTokenwise int
}

// Load reads the weights. The model is usable only if the loader then has no error.
func (s *ModelSettings) Load(l Loader) *Model {
	m := &Model{MayOverflow: s.Norms.Epsilon == 0} // the norm of a token of zeros would be NaN
	for _, residual := range s.Residuals {
		m.addResidual(l.Under(residual.Prefix), s, residual)
	}
	m.layouts = l.layouts

	m.Head = l.Projection(Dense(s.Head, s.Vocabulary, s.Hidden))
	m.embedding = m.Head
	if s.Embedding != s.Head {
		// A table that is only looked up would gain no speed from a narrow precision.
		m.embedding = l.Projection(Dense(s.Embedding, s.Vocabulary, s.Hidden).Exact())
	}
	m.embeddingMultiplier = l.Multiplier(Span{Cols: s.Hidden, Factor: s.EmbeddingMultiplier})
	m.finalNorm = s.Norms.load(l, s.FinalNorm, 1, s.Hidden)
	m.logitMultiplier = l.Multiplier(Span{Cols: s.Hidden, Factor: s.LogitMultiplier})
	m.checkGains(l, s.Hidden)
	return m
}

func (m *Model) addResidual(l Loader, model *ModelSettings, s ResidualSettings) {
	mixers, layouts := len(m.Mixers), len(l.layouts)
	r := &Residual{norm: model.Norms.load(l, s.Norm, 1, model.Hidden)}
	for _, settings := range s.Branches {
		b := branch{
			block:      settings.Block.Load(l.Under(settings.Prefix)),
			multiplier: l.Multiplier(Span{Cols: model.Hidden, Factor: settings.Multiplier}),
			mixer:      notMixer,
		}
		if mixer, ok := settings.Block.(MixerSettings); ok {
			b.mixer = len(m.Mixers)
			m.Mixers = append(m.Mixers, mixer.Shape())
		}
		r.branches = append(r.branches, b)
	}
	m.Residuals = append(m.Residuals, r)
	if len(m.Mixers) > mixers || len(l.layouts) > layouts {
		m.firstTokenwise = len(m.Residuals)
	}
	m.checkGains(l, model.Hidden)
}

// checkGains notes whether the tensors that were loaded since it last looked could overflow.
// They take a normalised token, whose norm is at most √hidden times the norm's largest weight.
func (m *Model) checkGains(l Loader, hidden int) {
	largestToken := math.Sqrt(float64(hidden)) * (1 + l.largestElement)
	m.MayOverflow = m.MayOverflow || largestToken > l.SafeNorm()
	l.gain, l.multiplied = 1, 1
	l.largestElement = 0
}

// Embed returns the stream that the first residual takes.
func (m *Model) Embed(p *Pass, tokens []int) Value {
	return p.Scale(m.embeddingMultiplier, p.Embed(m.embedding, tokens))
}

// Finish returns what the head takes, given the stream after the last residual. It consumes h.
func (m *Model) Finish(p *Pass, h Value) Value {
	return p.Scale(m.logitMultiplier, p.Norm(m.finalNorm, h, Value{}))
}

// Serve runs the tokens of a started pass, and moves the slots on by its route. It returns what
// the head takes, for the wanted rows alone. After an error the slots that the route writes are
// meaningless.
func (m *Model) Serve(ctx context.Context, p *Pass, tokens, wanted []int, slots *Slots) (Value, error) {
	p.context.advance(slots.cache, p.batch)
	defer p.context.forget()

	h, err := forward(ctx, p, m.Residuals[:m.firstTokenwise], m.Embed(p, tokens), slots)
	if err != nil {
		return Value{}, err
	}
	h, err = forward(ctx, p, m.Residuals[m.firstTokenwise:], p.Select(h, wanted), slots)
	if err != nil {
		return Value{}, err
	}
	return m.Finish(p, h), nil
}

// forward runs some residuals, and looks at the context before each.
func forward(ctx context.Context, p *Pass, residuals []*Residual, h Value, slots *Slots) (Value, error) {
	for _, r := range residuals {
		if err := ctx.Err(); err != nil {
			return Value{}, err
		}
		h = r.Forward(p, h, slots.mixers)
		if err := p.Err(); err != nil {
			return Value{}, err
		}
	}
	return h, nil
}

// Logits sets dst from rows that [Model.Serve] returned.
func (m *Model) Logits(dst simd.View, x simd.Mat, workers int) {
	m.Head.forward(dst, simd.AsView(x), workers)
}
