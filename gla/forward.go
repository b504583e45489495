package gla

import "github.com/linattn/linattn/internal/simd"

func (j *job) forward() {
	if j.out.O.Present() || j.out.State.Present() {
		j.run((*forwardPass)(j), 1)
	}
}

type forwardPass job

func (j *forwardPass) Do(worker, task int) {
	w := j.workers[worker]
	w.begin(task, &j.out.O)
	if !j.out.O.Present() {
		clear(w.readers)
		w.readers = w.readers[:0]
	}
	initial, final := w.stateIn(&j.In.State), w.stateIn(&j.out.State)
	// The choice depends on the sequence alone, so its bits do not depend on the batch.
	if w.Len == 1 {
		w.step(initial, final)
	} else {
		w.forward(initial, final)
	}
}

// forward computes oₜ = scale·Sₜᵀqₜ.
func (w *worker) forward(initial, final simd.View) {
	scale := float32(w.job.Scale)
	w.start(initial)
	w.tiles = newTiling(w.Len, w.Len, w.job.chunk)
	for i := range w.tiles.count {
		if w.tiles.updateBefore(i) {
			w.update()
		}
		t, n := w.tiles.tile(i)
		w.open(&w.g, t, n, w.gamma)
		w.write(&w.k, &w.v, t, 1)
		w.prefetch(t + n)
		for i := range w.readers {
			r, q, o := &w.readers[i], w.byKey.Top(n), w.byValue.Top(n)
			r.q.LoadScaled(q, t, scale)
			w.readValues(o, q)
			r.o.Store(t, o)
		}
		w.close()
	}
	if !final.Absent() {
		final.Store(0, w.current(w.state))
	}
}

// prefetch queues the tile that starts at token t, and the same rows of others.
func (w *worker) prefetch(t int, others ...*simd.View) {
	w.DropPrefetches()
	for _, v := range others {
		w.Prefetch(v, t, tileSize)
	}
	for i := range w.readers {
		w.Prefetch(&w.readers[i].o, t, tileSize)
		w.Prefetch(&w.readers[i].q, t, tileSize)
	}
	w.Prefetch(&w.v, t, tileSize)
	w.Prefetch(&w.k, t, tileSize)
	w.Prefetch(&w.g, t, tileSize)
}

// step is forward for one token. It visits each element of the state once, where
// it lies if the layout allows.
func (w *worker) step(initial, final simd.View) {
	src, ok := initial.Mat()
	if !ok {
		src = w.state
		initial.Load(src, 0)
	}
	dst, direct := final.Mat()
	if !direct {
		dst = w.state
	}

	q, k, v, o := w.byKey.Top(1), w.keys.Top(1), w.values.Top(1), w.byValue.Top(1)
	w.k.Load(k, 0)
	w.v.Load(v, 0)
	w.g.LoadAffine(w.gates.owed, 0, 1, w.gamma)
	decay := w.gates.owedDecay()
	if len(w.readers) == 0 {
		simd.Step(o, dst, src, decay, q, k, v)
	}
	for i := range w.readers {
		r := &w.readers[i]
		r.q.LoadScaled(q, 0, float32(w.job.Scale))
		if i == 0 {
			clear(o.Row(0))
			simd.Step(o, dst, src, decay, q, k, v)
		} else {
			w.Mul(o, q, dst)
		}
		r.o.Store(0, o)
	}
	if !direct {
		final.Store(0, dst)
	}
}
