package attention

import "github.com/linattn/linattn/internal/simd"

// A band is up to 64 consecutive keys, and their values.
type band struct {
	first        int
	keys, values simd.Mat
	longest      [bandKeys]float32 // the largest norm among the keys up to each

	// These stand in for the keys or the values, if the products read them in float16.
	keyHalves, valueHalves vectors
}

// fewQueries is the most queries for which a band is read where it lies. For more it is worth
// copying it to float32 rows that suit the cache.
const fewQueries = 32

// loadBand returns a band for so many queries to read.
func (w *worker) loadBand(first int, keys, values vectors, queries int) band {
	b := band{first: first}
	isFew := queries <= fewQueries
	if isFew && keys.isTransposed() && keys.isUnscaledHalves() {
		b.keyHalves = keys
	} else {
		b.keys = w.scaledRows(&w.keyBuffer, keys, queries)
	}
	if isFew && values.isUnscaledHalves() {
		b.valueHalves = values
	} else {
		b.values = w.scaledRows(&w.valueBuffer, values, queries)
	}

	if keys.norms == nil {
		w.measure(&b)
	} else {
		b.setLongest(keys.norms)
	}
	return b
}

// scaledRows returns keys or values in float32, for so many queries to read.
func (w *worker) scaledRows(buffer *simd.Buffer, v vectors, queries int) simd.Mat {
	if m, ok := v.Readable(0, v.Rows); ok && queries <= fewQueries {
		return m
	}
	return w.widen(buffer, v)
}

// widen returns a copy of keys or values in float32.
func (w *worker) widen(buffer *simd.Buffer, v vectors) simd.Mat {
	// With room for a whole band, the buffers do not grow with each of a sequence's first tokens.
	m := buffer.Mat(bandKeys, v.Cols).Top(v.Rows)
	if v.isTransposed() {
		stored := v.asStored()
		columns := w.spare.Mat(v.Cols, bandKeys).Columns(0, v.Rows)
		stored.Load(w.Kernels, columns, 0)
		w.Kernels.Transpose(m, columns)
	} else {
		v.Load(w.Kernels, m, 0)
	}
	v.scale(w.Kernels, m)
	return m
}

// wideKeys returns a band's keys in float32.
func (w *worker) wideKeys(b *band) simd.Mat {
	if b.keys.Rows == 0 {
		b.keys = w.widen(&w.keyBuffer, b.keyHalves)
	}
	return b.keys
}

// valueView returns the values as the products read them.
func (b *band) valueView() simd.View {
	if b.valueHalves.Absent() {
		return simd.AsView(b.values)
	}
	return b.valueHalves.View
}

// measure fills in the norms of a band's keys.
func (w *worker) measure(b *band) {
	norms := b.longest[:b.keys.Rows]
	w.norms(norms, b.keys)
	b.setLongest(norms)
}

// setLongest records the largest of the keys' norms up to each key. The norms may be b.longest itself.
func (b *band) setLongest(norms []float32) {
	var longest float32
	for j, norm := range norms {
		longest = max(longest, norm)
		b.longest[j] = longest
	}
}
