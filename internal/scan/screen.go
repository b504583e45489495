package scan

import "github.com/linattn/linattn/internal/call"

// screenBlock is the number of tokens whose values one task screens.
const screenBlock = 64

// valuesAreLegal reports whether every gate lies in [-Inf, 0] and every β in [0, 2].
func (j *job) valuesAreLegal() bool {
	for h := range j.H {
		if !(j.Values[call.Gamma].Scalar(h, 0, 0) <= 0) {
			return false
		}
	}
	if !j.Values[call.G].Present() && !j.Values[call.Beta].Present() {
		return true
	}
	const gatesPerWorker = 1 << 18
	tokens := j.B * j.T
	j.illegal.Store(false)
	j.runner.Run((*screening)(j), ceilDiv(tokens, screenBlock), min(j.workerCount(), 1+tokens*j.H*j.GateWidth/gatesPerWorker))
	return !j.illegal.Load()
}

type screening job

func (j *screening) Do(_, block int) {
	betas := &j.Values[call.Beta]
	for token := block * screenBlock; token < min((block+1)*screenBlock, j.B*j.T); token++ {
		batch, t := token/j.T, token%j.T
		gates := j.Values[call.G].Matrix(batch, t)
		legal := gates.NonPositive()
		for h := 0; betas.Present() && h < j.H; h++ {
			legal = legal && call.LegalBeta(betas.Scalar(batch, t, h))
		}
		if !legal {
			j.illegal.Store(true)
		}
	}
}
