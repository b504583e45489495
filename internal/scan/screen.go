package scan

// screenBlock is the number of tokens whose gates one task screens.
const screenBlock = 64

// gatesAreLegal reports whether every element of Gamma and G lies in [-Inf, 0].
func (j *job) gatesAreLegal() bool {
	for h := range j.H {
		if !(j.In.Gamma.Scalar(h) <= 0) {
			return false
		}
	}
	if !j.In.G.Present() {
		return true
	}
	const gatesPerWorker = 1 << 18
	tokens := j.B * j.T
	j.illegal.Store(false)
	j.crew.Run((*screenPass)(j), (tokens+screenBlock-1)/screenBlock, min(j.plan.Workers, 1+tokens*j.H*j.GateWidth/gatesPerWorker))
	return !j.illegal.Load()
}

type screenPass job

func (j *screenPass) Do(_, block int) {
	for token := block * screenBlock; token < min((block+1)*screenBlock, j.B*j.T); token++ {
		if gates := j.In.G.Matrix(token/j.T, token%j.T); !gates.NonPositive() {
			j.illegal.Store(true)
		}
	}
}
