// Package attention is the engine of the rules that keep every key: causal softmax attention,
// and DeltaFormer, which is built on it. [Softmax] and [DeltaFormer] compute those rules on
// tensors, and a [Pager] computes the first on caches that lie in pages.
//
// # Bands, panels and tiles
//
// The keys of a sequence are cut into bands of 64, counted from its first key. The queries that
// read one head are cut into panels of 64, and a tile is a few panels that go through the bands
// together, so that they share the cost of fetching each.
//
// The scores of a band and a panel have a row for each key and a column for each query. So the
// keys are multiplied as they lie, and the softmax runs down the columns, with a query in each
// lane of a vector. It is an online softmax: each query keeps its largest score so far, which is
// called its top, and its weights are exp(score - top), so none is above 1.
//
// # What a result's bits depend on
//
// Each query sums a segment of 512 keys from zero, and then merges that sum into its total.
// Workers can therefore take the segments of a long cache side by side, and no sum grows long.
// Nothing in a query's arithmetic depends on the other queries or on later keys, so its output
// has the same bits in a prefill, a draft or a single step.
//
// # Large scores
//
// An error of ε in a score is a relative error of ε in its weight, and float32 scores exceed 1e-5
// once they are near 100. Where scores are large, those near enough to the top to matter are
// computed again in float64. That also covers the products that overflow a float32.
package attention
