package block

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/linattn/linattn/internal/graph"
)

// Architecture is what a family's config says about a model, apart from its sizes and its names.
type Architecture struct {
	Norms Norms

	// Layer adds the blocks of one layer.
	Layer func(l Layer, index int)

	// Either of these is 0 if there is none.
	EmbeddingMultiplier, LogitMultiplier float64
}

// ModelSettings are all that defines a language model apart from its weights.
type ModelSettings struct {
	Architecture
	Vocabulary, Hidden, Layers int

	// Prefix comes before "layers.0." in the names of the tensors.
	Prefix string

	// These names are whole, short of ".weight". Head is Embedding if the two are tied.
	Embedding, FinalNorm, Head string

	// Padding is the token whose lookup gets no gradient, or graph.NoPadding.
	Padding int
}

// A Model is a language model. Its logits for some rows of a pass are
//
//	hidden := m.Forward(p, tokens, rows)
//	logits := p.Project(m.Head, m.HeadInput(p, hidden))
type Model struct {
	ModelSettings
	*graph.Inventory
	Head *graph.Projection

	// MayOverflow says that the weights are so large that some tokens could give a NaN or an Inf.
	MayOverflow bool

	embedding                  *graph.Projection
	embeddingScale, logitScale graph.Block
	blocks                     []graph.Block    // The last of them is the final norm.
	summaries                  []*graph.Summary // of the blocks

	// The blocks from this index on treat each token alone.
	firstTokenwise int
}

// Load reads the weights.
func (s ModelSettings) Load(l graph.Loader) (*Model, error) {
	m := &Model{ModelSettings: s}
	for index := 0; index < s.Layers && l.Err() == nil; index++ {
		s.Layer(Layer{Loader: l.Under(fmt.Sprintf("%slayers.%d.", s.Prefix, index)), model: m}, index)
	}

	ends := Layer{Loader: l, model: m}
	head := graph.Dense(s.Head, s.Vocabulary, s.Hidden)
	head.IsSensitive = true
	m.Head = l.Projection(head)
	m.embedding = m.Head
	if s.Embedding != s.Head {
		m.embedding = l.Table(s.Embedding, s.Vocabulary, s.Hidden)
	}
	m.embeddingScale = ends.Scale(s.EmbeddingMultiplier)
	m.logitScale = ends.Scale(s.LogitMultiplier)
	ends.Add(ends.Norm(s.FinalNorm))

	l.Calibrate(calibrationTokens, m.calibrate)
	m.Inventory = l.Inventory()
	m.MayOverflow = slices.ContainsFunc(m.summaries, func(block *graph.Summary) bool { return block.MayOverflow(s.Hidden) })
	return m, l.Err()
}

const calibrationTokens = 128

// calibrate runs a prompt of random tokens, which shows the sizes of the channels about as well as a text does.
func (m *Model) calibrate(p *graph.Pass) {
	r := rand.New(rand.NewPCG(1, 1))
	tokens, rows := make([]int, calibrationTokens), make([]int, calibrationTokens)
	for i := range tokens {
		tokens[i], rows[i] = r.IntN(m.Vocabulary), i
	}
	m.Head.Balance(m.HeadInput(p, m.Forward(p, tokens, rows)))
}

// Forward runs the tokens of a started pass, and returns the last hidden states of some rows. They are
// meaningless if the pass then has an error.
func (m *Model) Forward(p *graph.Pass, tokens, rows []int) graph.Value {
	h := m.embeddingScale.Forward(p, p.Embed(m.embedding, tokens, m.Padding))
	for _, b := range m.blocks[:m.firstTokenwise] {
		h = p.Run(b, h)
	}
	h = p.Select(h, rows)
	for _, b := range m.blocks[m.firstTokenwise:] {
		h = p.Run(b, h)
	}
	return h
}

// HeadInput returns what the head makes the logits from.
func (m *Model) HeadInput(p *graph.Pass, hidden graph.Value) graph.Value {
	return m.logitScale.Forward(p, hidden)
}

// HeadOverflows reports whether the logits of an input of some norm could be too large for float32.
func (m *Model) HeadOverflows(norm float64) bool {
	ends := m.summaries[len(m.summaries)-1]
	return norm*ends.Gain() > math.MaxFloat32/2
}
