package gsa

import "math"

// A normaliser is the denominator of one slot's softmax over time, Σ exp(x) = sum·exp(largest).
// Its logarithm z in one float32 would be too coarse for large logits. The zero value is empty.
type normaliser struct{ largest, sum float64 }

// normaliserColumns is the number of columns that a normaliser takes in a state.
const normaliserColumns = 2

func (n *normaliser) empty() bool { return n.sum <= 0 }

// isLargest reports whether a logit would become the largest.
func (n *normaliser) isLargest(x float64) bool {
	return !math.IsInf(x, -1) && (n.empty() || x > n.largest)
}

// add takes in a token's logit. It returns the token's share s of the slot, and the gate
// g = log(1 - s) on what the slot held. Each is accurate even where the other is near 0.
func (n *normaliser) add(x float64) (s, g float64) {
	switch {
	case math.IsInf(x, -1):
		return 0, 0
	case n.empty():
		*n = normaliser{largest: x, sum: 1}
		return 1, math.Inf(-1)
	}
	old, own := n.sum, 1.0
	if x > n.largest {
		old *= math.Exp(n.largest - x)
		n.largest = x
	} else {
		own = math.Exp(x - n.largest)
	}
	n.sum = old + own
	return own / n.sum, -logGrowth(old, own)
}

// logGrowth returns log((old + own)/old), far more accurately than a float32 can hold it.
//
// That is 2·atanh(y), where y = own/(2·old + own). In a long sequence nearly every y is small,
// and three terms of the series then take a fraction of the time of [math.Log1p].
func logGrowth(old, own float64) float64 {
	y := own / (2*old + own)
	if y > 1.0/32 {
		return math.Log1p(own / old)
	}
	squared := y * y
	return 2 * y * (1 + squared*(1.0/3+squared*(1.0/5)))
}

// rounded returns n as a state stores it.
func (n *normaliser) rounded() normaliser {
	return normaliser{largest: float64(float32(n.largest)), sum: float64(float32(n.sum))}
}

// An adjoint carries the gradient at one slot's normaliser backwards in time.
type adjoint struct {
	z       float64 // the gradient at z = largest + log(sum)
	largest float64 // what is left of the gradient at largest, with z held fixed
	source  int     // the token whose logit is the largest, or initialState
}

// initialState is the source of a largest logit that no token has replaced.
const initialState = -1

// start takes the gradient d at the final normaliser n.
func (a *adjoint) start(n, d normaliser) {
	a.z = d.sum * n.sum
	a.largest = d.largest - a.z
}

// retreat takes the gradients at token t's s and g, and returns that at its logit.
//
// With u = x - zₜ₋₁, the token has s = sigmoid(u), g = -softplus(u) and zₜ = zₜ₋₁ + softplus(u).
func (a *adjoint) retreat(t int, s, g, ds, dg float32) float64 {
	share := float64(s)
	kept := 1 - share
	if share > 0.5 {
		kept = math.Exp(float64(g)) // the subtraction would magnify the rounding of s
	}
	du := share * (kept*float64(ds) - float64(dg))
	dx := du + share*a.z
	a.z = kept*a.z - du
	if t == a.source {
		dx += a.largest
	}
	return dx
}

// finish returns the gradient at the initial normaliser n. d is the one at the final normaliser.
func (a *adjoint) finish(n, d normaliser) normaliser {
	untouched := a.source == initialState
	switch {
	case n.empty() && untouched:
		return d
	case n.empty():
		return normaliser{}
	case untouched:
		return normaliser{largest: a.z + a.largest, sum: a.z / n.sum}
	}
	return normaliser{largest: a.z, sum: a.z / n.sum}
}
