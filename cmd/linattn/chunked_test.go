package main

import (
	"math"
	"testing"

	"gonum.org/v1/gonum/mat"

	"github.com/linattn/linattn/internal/check/oracle"
	"github.com/linattn/linattn/internal/check/rules"
	"github.com/linattn/linattn/internal/check/synth"
	"github.com/linattn/linattn/internal/checkpoint/safetensors"
	"github.com/linattn/linattn/internal/rule"
	"github.com/linattn/linattn/tensor"
)

// A chunkedKernel computes gla, delta or dplr a chunk at a time, in the way that GPU kernels do. It
// takes one sequence, with no groups of heads.
type chunkedKernel struct {
	size  int                   // of a chunk
	round func(float64) float64 // is applied to the operands of every product

	// Each of these plants a fault, unless it is nil.
	system       func(c *chunk, left, right *node) *node // replaces the delta rule's A
	invert       func(c *chunk, a *node) *node           // replaces the inverse of I + A
	carriedGates func(c *chunk) *node                    // replaces the gates that decay the carried state
}

// A chunk is the inputs of one head at some tokens, as matrices with a row for each token.
type chunk struct {
	*tape
	first  int
	inputs [rule.Inputs]*node
	output *node

	// These masks are 1 where token j is not after token i, and where it is before it.
	upTo, before *node

	// These are the sums of the gates up to each token, and before it.
	gatesUpTo, gatesBefore *node
}

// run sets a sample's results.
func (k chunkedKernel) run(s *sample) {
	out := oracle.Results{O: tensor.New[float64](1, s.T, s.H, s.V), State: tensor.New[float64](1, s.H, s.K, s.V)}
	c := s.call()
	gradients := rule.NewGradients(c.Args)
	for head := range s.H {
		k.runHead(c, head, out, gradients)
	}
	s.setResults(out, gradients)
}

func (k chunkedKernel) runHead(c *call, head int, out oracle.Results, gradients oracle.Args) {
	t := &tape{round: k.round}
	tokens := c.Q.Dim(1)
	initial := variable(mat.NewDense(c.K.Dim(3), c.V.Dim(3), nil))
	if c.State != nil {
		initial.value.Copy(stateMatrix(c.State, head))
	}

	state := initial
	var chunks []*chunk
	for first := 0; first < tokens; first += k.size {
		ch := newChunk(t, &c.Args, head, first, min(k.size, tokens-first))
		state = k.advance(ch, c.Rule, state)
		chunks = append(chunks, ch)
	}
	stateMatrix(out.State, head).Copy(state.value)

	if c.grad.State != nil {
		state.grad.Copy(stateMatrix(c.grad.State, head))
	}
	for _, ch := range chunks {
		ch.matrix(out.O, head).Copy(ch.output.value)
		ch.output.grad.Copy(ch.matrix(c.grad.O, head))
	}
	t.backward()

	for id, field := range rule.Each(&gradients) {
		switch {
		case *field == nil:
		case id == rule.State:
			stateMatrix(*field, head).Copy(initial.grad)
		default:
			for _, ch := range chunks {
				ch.matrix(*field, head).Copy(ch.inputs[id].grad)
			}
		}
	}
}

// stateMatrix returns a view of one head of a state.
func stateMatrix(x *wide, head int) *mat.Dense {
	return mat.NewDense(x.Dim(2), x.Dim(3), x.Slice(1, head, head+1).Data())
}

// matrix returns a view of one head of a tensor, at the chunk's tokens.
func (c *chunk) matrix(x *wide, head int) *mat.Dense {
	width := x.Stride(2)
	whole := mat.NewDense(x.Dim(1), x.Stride(1), x.Data())
	return whole.Slice(c.first, c.first+c.len(), head*width, (head+1)*width).(*mat.Dense)
}

func (c *chunk) len() int { return c.upTo.rows() }

func newChunk(t *tape, in *oracle.Args, head, first, tokens int) *chunk {
	c := &chunk{
		tape:   t,
		first:  first,
		upTo:   indicator(tokens, tokens, func(i, j int) bool { return j <= i }),
		before: indicator(tokens, tokens, func(i, j int) bool { return j < i }),
	}
	c.inputs[rule.G] = variable(mat.NewDense(tokens, 1, nil))
	for id, field := range rule.Each(in) {
		if *field != nil && id != rule.State {
			c.inputs[id] = variable(mat.DenseCopyOf(c.matrix(*field, head)))
		}
	}
	c.gatesUpTo = c.exactDot(c.upTo, c.inputs[rule.G])
	c.gatesBefore = c.sub(c.gatesUpTo, c.inputs[rule.G])
	return c
}

// decayed multiplies each row of x by the exponential of that row's gates.
func (c *chunk) decayed(x, gates *node) *node { return c.mul(x, c.widen(c.exp(gates), x.cols())) }

// scores returns the products of the readers with the keys, with the decay in between and a mask.
// gates has the sum of the gates up to each reader.
func (c *chunk) scores(readers, gates, keys, mask *node) *node {
	if perKey := gates.cols() > 1; perKey {
		undecayed := c.decayed(keys, c.scale(-1, c.gatesUpTo))
		return c.mul(c.dot(c.decayed(readers, gates), c.transpose(undecayed)), mask)
	}
	between := c.sub(c.widen(gates, c.len()), c.transpose(c.widen(c.gatesUpTo, c.len())))
	decays := c.mul(c.exp(c.mul(between, mask)), mask)
	return c.mul(c.dot(readers, c.transpose(keys)), decays)
}

// A write is the keys and values that a chunk adds to the state.
type write struct{ keys, values *node }

// advance sets a chunk's output, and returns the state after it.
func (k chunkedKernel) advance(c *chunk, r *rule.Rule, state *node) *node {
	writes := []write{{c.inputs[rule.K], c.inputs[rule.V]}}
	switch r {
	case rules.Delta:
		writes[0].values = k.corrected(c, state)
	case rules.DPLR:
		writes = append(writes, lowRankWrite(c, state))
	}

	q, gates := c.inputs[rule.Q], c.inputs[rule.G]
	carriedGates := gates
	if k.carriedGates != nil {
		carriedGates = k.carriedGates(c)
	}
	carriedSum := c.exactDot(c.transpose(c.widen(carriedGates, state.rows())), ones(c.len(), 1))
	gatesAfter := c.exactDot(c.transpose(c.before), gates)

	output := c.dot(c.decayed(q, c.gatesUpTo), state)
	next := c.decayed(state, carriedSum)
	for _, w := range writes {
		output = c.add(output, c.dot(c.scores(q, c.gatesUpTo, w.keys, c.upTo), w.values))
		next = c.add(next, c.dot(c.transpose(c.decayed(w.keys, gatesAfter)), w.values))
	}
	c.output = c.scale(1/math.Sqrt(float64(q.cols())), output)
	return next
}

// corrected returns the values that the delta rule writes, from its triangular system.
func (k chunkedKernel) corrected(c *chunk, state *node) *node {
	keys, values, beta := c.inputs[rule.K], c.inputs[rule.V], c.inputs[rule.Beta]
	betaKeys := c.mul(keys, c.widen(beta, keys.cols()))
	betaValues := c.mul(values, c.widen(beta, values.cols()))

	a := c.scores(betaKeys, c.gatesUpTo, keys, c.before)
	if k.system != nil {
		a = k.system(c, betaKeys, keys)
	}
	invert := (*chunk).invert
	if k.invert != nil {
		invert = k.invert
	}
	inverse := invert(c, a)
	readers := c.dot(inverse, c.decayed(betaKeys, c.gatesUpTo))
	return c.sub(c.dot(inverse, betaValues), c.dot(readers, state))
}

// lowRankWrite returns DPLR's second write, whose values are what a reads from the state.
func lowRankWrite(c *chunk, state *node) write {
	a, b := c.inputs[rule.Own], c.inputs[rule.Own+1]
	inverse := c.invert(c.scale(-1, c.scores(a, c.gatesBefore, b, c.before)))
	fromValues := c.dot(c.scores(a, c.gatesBefore, c.inputs[rule.K], c.before), c.inputs[rule.V])
	readers := c.dot(inverse, c.decayed(a, c.gatesBefore))
	return write{keys: b, values: c.add(c.dot(inverse, fromValues), c.dot(readers, state))}
}

// float32Kernel returns a sound kernel whose products are in float32.
func float32Kernel(chunkSize int) chunkedKernel {
	return chunkedKernel{size: chunkSize, round: roundTo(significantBits[safetensors.F32])}
}

// The other tests rely on this kernel, so it is held to float64 itself.
func TestChunkedKernelIsRight(t *testing.T) {
	for _, r := range impliedRules {
		for _, gate := range []synth.Gate{synth.None, synth.Token, synth.Key} {
			s := inputs(synth.Spec{Rule: r, T: 33, H: 2, K: 4, V: 5, Gate: gate, State: true})
			s.store(safetensors.F64)
			chunkedKernel{size: 16, round: times(1)}.run(s)
			s.check(t, statusRight, "-strict")
		}
	}
}
