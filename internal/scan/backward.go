package scan

import (
	"slices"

	"github.com/linattn/linattn/internal/simd"
)

// The backward pass is two sweeps of the recurrence. The first runs forwards
// for dq. The second runs backwards for dk and dv, with the gradient of the state
// as its state:
//
//	dSₜ = diag(aₜ₊₁)·dSₜ₊₁ + qₜ(scale·doₜ)ᵀ

func (j *job) backward() {
	if j.Hq < j.H {
		j.partialQ = j.gradIn.Q.Float32(&j.wideDQ)
	}
	if j.Hk < j.H {
		j.partialK = j.gradIn.K.Float32(&j.wideDK)
	}
	j.relay.Reset(j.N * j.H)
	j.gammaSums = slices.Grow(j.gammaSums[:0], j.N*j.H)[:j.N*j.H]
	j.run((*backwardPass)(j), j.Readers())
}

type backwardPass job

func (p *backwardPass) Do(worker, task int) {
	j, d := (*job)(p), &p.gradIn
	// The last token is a chunk of its own, for the sake of the gates' gradient.
	heads := j.workers[worker].begin(j, task, &j.gradOut.O, 1)
	for _, h := range heads {
		h.bindGradients()
	}

	if d.Q.Present() || j.wantsGates() {
		for _, h := range heads {
			h.start(h.stateIn(&j.In.State))
		}
		for h, tile := range heads.sweep(forwards, (*head).prefetchForQueries) {
			h.queryTile(tile)
		}
	}

	if d.K.Present() || d.V.Present() || d.State.Present() || j.wantsGates() {
		for _, h := range heads {
			h.reverse()
			h.start(h.stateIn(&j.gradOut.State))
		}
		for h, tile := range heads.sweep(backwards, (*head).prefetchForKeys) {
			h.keyValueTile(tile)
		}
		for _, h := range heads {
			h.passFirstGate()
			h.finish(h.stateIn(&d.State))
			j.gammaSums[h.N*j.H+h.Head] = h.gammaSum
		}
	}
}

func (h *head) bindGradients() {
	j, d := h.job, &h.job.gradIn
	for i := range h.readers {
		h.readers[i].dq = h.turnAt(&d.Q, &j.partialQ, j.QueryHead(h.output(i)), j.Ho/j.Hq)
	}
	h.dk = h.turnAt(&d.K, &j.partialK, j.KeyHead(h.Head), j.H/j.Hk)
	h.dv, h.dg = d.V.Tokens(h.Sequence, h.Head), d.G.Tokens(h.Sequence, h.Head)
	h.beginGateGradient()
}

// queryTile computes dqₜ = Sₜ(scale·doₜ).
func (h *head) queryTile(tile int) {
	t, n := h.advance(tile)
	for i := range h.readers {
		r, do, dq := &h.readers[i], h.byValue.Top(n), h.keyGradient.Top(n)
		r.o.LoadScaled(do, t, float32(h.job.Scale))
		h.readKeys(dq, do)
		h.addQueryTerms(i, t, dq)
		h.addOwnKeys(dq)
		h.addTo(&r.dq, t, dq, t+n)
	}
	h.close()
}

// reverse turns every view around for the second sweep. Row u is then u tokens
// from the end, and the gate that comes before it is in row u-1.
func (h *head) reverse() {
	for _, v := range [...]*simd.View{&h.k, &h.v, &h.g, &h.dk.dst, &h.dk.partial, &h.dv, &h.dg, &h.queryTerms} {
		*v = v.Reverse()
	}
	for i := range h.readers {
		r := &h.readers[i]
		r.q, r.o = r.q.Reverse(), r.o.Reverse()
	}
}

// keyValueTile computes dkₜ = dSₜvₜ and dvₜ = dSₜᵀkₜ.
func (h *head) keyValueTile(tile int) {
	if h.tiles.updateBefore(tile + 1) {
		h.update()
	}
	t, n := h.tiles.tile(tile)
	u := h.Len - t - n
	if u == 0 {
		h.open(&simd.View{}, 0, 1, 0) // nothing decays between the last token and the final state
	} else {
		h.openAtAnchor(tile+1, u-1, n)
	}
	for i := range h.readers {
		h.write(&h.readers[i].q, &h.readers[i].o, u, float32(h.job.Scale))
	}

	k, v := h.byKey.Top(n), h.byValue.Top(n)
	h.k.Load(k, u)
	if dk := h.keyGradient.Top(n); !h.dk.dst.Absent() || h.wantsGates {
		h.v.Load(v, u)
		h.readKeys(dk, v)
		h.addKeyTerms(u, k, dk)
		h.addOwnKeys(dk)
		h.addTo(&h.dk, u, dk, h.Len+u+n)
	}
	if dv := v; !h.dv.Absent() {
		h.readValues(dv, k)
		h.dv.Store(u, dv)
	}
	h.close()
}

// passFirstGate ends the second sweep with the one gate that has no token before it.
func (h *head) passFirstGate() {
	if h.Len > 0 {
		h.update()
		h.openAtAnchor(0, h.Len-1, 1)
		h.endGateGradient()
		h.close()
	}
}

func (h *head) prefetchForQueries(row int) {
	for i := range h.readers {
		h.prefetch(row, h.readers[i].dq.target())
	}
	h.prefetch(row, &h.queryTerms)
	h.prefetchInputs(row)
}

func (h *head) prefetchForKeys(row int) {
	h.prefetch(row, &h.dv, h.dk.target(), &h.queryTerms)
	h.prefetchInputs(row)
}
