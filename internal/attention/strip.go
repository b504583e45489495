package attention

import (
	"iter"
	"slices"

	"github.com/linattn/linattn/internal/simd"
	"github.com/linattn/linattn/internal/work"
)

// A strip is what the backward pass keeps of a panel, for every band that the panel sees.
type strip struct {
	*panel
	do, doColumns simd.Mat // the gradient at the outputs, and its transpose
	records       []record // one for each band
	pairs         simd.Mat // for each band, 64 rows of weights and then 64 of their gradients

	// Their sum is Σ w·dw for each query. See [strip.correctMean] for why it is in two parts.
	mean, correction perQuery

	doBuffer, doColumnBuffer, pairBuffer simd.Buffer
}

// A record says how the weights of one band were scaled.
type record struct {
	top     tops     // as it was after the band
	sums    perQuery // of the band's weights
	factors perQuery // turn them into shares of the whole softmax
}

// reset readies s for a panel of a sequence that has so many bands.
func (s *strip) reset(p *panel, bands, valueWidth int) {
	s.panel = p
	s.do = s.doBuffer.Mat(p.size, valueWidth)
	s.doColumns = dense(&s.doColumnBuffer, valueWidth, p.size)
	// Room for all the bands saves growing it from tile to tile.
	visible := work.CeilDiv(p.sees[p.size-1], bandKeys)
	s.records = slices.Grow(s.records[:0], bands)[:visible]
	s.pairs = dense(&s.pairBuffer, 2*bands*bandKeys, p.size)
	clear(s.mean[:])
	clear(s.correction[:])
}

// stripsThatSee yields the strips that see band n, and their indices.
func stripsThatSee(strips []strip, n int) iter.Seq2[int, *strip] {
	return func(yield func(int, *strip) bool) {
		for i := range strips {
			if n < len(strips[i].records) && !yield(i, &strips[i]) {
				return
			}
		}
	}
}

// weights returns the weights of band n, before their factors.
func (s *strip) weights(n int) simd.Mat {
	return s.pairs.RowRange(2*n*bandKeys, s.visibleToAny(n*bandKeys))
}

// weightGradients returns dw for band n.
func (s *strip) weightGradients(n int) simd.Mat {
	return s.pairs.RowRange((2*n+1)*bandKeys, s.visibleToAny(n*bandKeys))
}

// eachKey returns a number for each query as pairs, which are the same for each of so many keys.
func (s *strip) eachKey(row *perQuery, keys int) simd.Mat {
	return simd.RowOf(row[:s.size]).Repeat(keys)
}

// weigh computes the weights of a band, after those of all the earlier ones.
func (s *strip) weigh(w *worker, b *band) {
	n := b.first / bandKeys
	r := &s.records[n]
	if n == 0 {
		r.top = noTops
	} else {
		r.top = s.records[n-1].top
	}
	w.weigh(s.weights(n), &r.sums, &r.top, s.panel, b)
}

// normalise fills in the factors, once every band has been weighed.
func (s *strip) normalise(kernels simd.Set) {
	var totals [panelQueries]float64
	for n := range s.records {
		r, last := &s.records[n], &s.records[len(s.records)-1]
		factors := r.factors[:s.size]
		for i := range factors {
			factors[i] = float32(r.top[i] - last.top[i])
		}
		kernels.Exp(factors, factors)
		for i, factor := range factors {
			totals[i] += float64(factor) * float64(r.sums[i])
		}
	}
	var inverses perQuery
	for i := range s.size {
		inverses[i] = float32(1 / totals[i])
	}
	for n := range s.records {
		factors := s.eachKey(&s.records[n].factors, 1)
		kernels.Product(factors, factors, s.eachKey(&inverses, 1))
	}
}

// normalisedWeights returns each key's share of the whole softmax, for band n. The result is
// valid until the worker next computes weights.
func (s *strip) normalisedWeights(w *worker, n int) simd.Mat {
	weights := s.weights(n)
	shares := dense(&w.weightBuffer, weights.Rows, weights.Cols)
	w.Kernels.Product(shares, weights, s.eachKey(&s.records[n].factors, weights.Rows))
	return shares
}

// addDeviations adds Σ w·(dw - from) over the keys of band n to each query's element of sums.
func (s *strip) addDeviations(kernels simd.Set, sums, from *perQuery, n int) {
	kernels.AddDeviations(sums[:], s.records[n].factors[:], s.weights(n), s.weightGradients(n), from[:])
}

// correctMean adds Σ w·(dw - mean) to the correction. Where one key has nearly all the weight, its
// dw and the mean nearly cancel, and what rounding took from the mean is most of what is left.
func (s *strip) correctMean(kernels simd.Set) {
	for n := range s.records {
		s.addDeviations(kernels, &s.correction, &s.mean, n)
	}
}
