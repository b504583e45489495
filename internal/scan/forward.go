package scan

import "github.com/linattn/linattn/internal/simd"

type forwardPass job

func (p *forwardPass) Do(worker, task int) {
	j := (*job)(p)
	heads := j.workers[worker].begin(j, task, &j.out.O, 0)
	// The choice depends on the sequence alone, so its bits do not depend on the batch.
	if heads[0].Len == 1 {
		for _, h := range heads {
			h.step(h.stateIn(&j.In.State), h.stateIn(&j.out.State))
		}
		return
	}
	for _, h := range heads {
		h.start(h.stateIn(&j.In.State))
	}
	for h, tile := range heads.sweep(forwards, (*head).prefetchInputs) {
		h.outputTile(tile)
	}
	for _, h := range heads {
		h.finish(h.stateIn(&j.out.State))
	}
}

// outputTile computes oₜ = Sₜᵀ(scale·qₜ).
func (h *head) outputTile(tile int) {
	t, n := h.advance(tile)
	for i := range h.readers {
		if r, q, o := &h.readers[i], h.byKey.Top(n), h.byValue.Top(n); !r.o.Absent() {
			r.q.LoadScaled(q, t, float32(h.job.Scale))
			h.readValues(o, q)
			r.o.Store(t, o)
		}
	}
	h.close()
}

// advance opens the next tile in time and writes its keys and values.
func (h *head) advance(tile int) (t, n int) {
	if h.tiles.updateBefore(tile) {
		h.update()
	}
	h.saveAnchor(tile)
	t, n = h.tiles.tile(tile)
	h.open(&h.g, t, n, h.gamma)
	h.write(&h.k, &h.v, t, 1)
	return t, n
}

// step is the forward pass for one token. It visits each element of the state
// once, where it lies if the layout allows.
func (h *head) step(initial, final simd.View) {
	src, ok := initial.Mat()
	if !ok {
		src = h.state
		initial.Load(src, 0)
	}
	dst, direct := final.Mat()
	if !direct {
		dst = h.state
	}

	q, k, v, o := h.byKey.Top(1), h.keys.Top(1), h.values.Top(1), h.byValue.Top(1)
	h.k.Load(k, 0)
	h.v.Load(v, 0)
	for i := range h.readers {
		r := &h.readers[i]
		r.q.LoadScaled(q, 0, float32(h.job.Scale))
		if i == 0 {
			simd.Step(o, dst, src, h.gates.single(&h.g, h.gamma), q, k, v)
		} else {
			h.Mul(o, q, dst)
		}
		r.o.Store(0, o)
	}
	if !direct {
		final.Store(0, dst)
	}
}
