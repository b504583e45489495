package gla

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
	d := &j.gradIn
	if j.Hq < j.H {
		j.partialQ = d.Q.Float32(&j.wideDQ)
	}
	if j.Hk < j.H {
		j.partialK = d.K.Float32(&j.wideDK)
	}
	j.relay.Reset(j.plan.Tasks)
	j.gammaSums = slices.Grow(j.gammaSums[:0], j.N*j.H)[:j.N*j.H]
	j.run((*backwardPass)(j), j.Readers())
}

// gammaGradient adds up a head's sequences in a fixed order.
func (j *job) gammaGradient(head int) float32 {
	var sum float64
	for n := range j.N {
		sum += j.gammaSums[n*j.H+head]
	}
	return float32(sum)
}

type backwardPass job

func (j *backwardPass) Do(worker, task int) {
	w, d := j.workers[worker], &j.gradIn
	w.begin(task, &j.gradOut.O)
	// The last token is a chunk of its own, for the sake of the gates' gradient.
	w.tiles = newTiling(w.Len, max(w.Len-1, 0), j.chunk)
	w.beginGateGradient()
	if d.Q.Present() || w.wantGates {
		w.sweepForwards(task)
	}
	if d.K.Present() || d.V.Present() || d.State.Present() || w.wantGates {
		w.sweepBackwards(task)
	}
	j.gammaSums[w.N*j.H+w.Head] = w.gammaSum
}

// sweepForwards computes dqₜ = Sₜ(scale·doₜ).
func (w *worker) sweepForwards(task int) {
	j, scale := w.job, float32(w.job.Scale)
	w.start(w.stateIn(&j.In.State))
	for i := range w.tiles.count {
		if w.tiles.updateBefore(i) {
			w.update()
		}
		w.saveAnchor(i)
		t, n := w.tiles.tile(i)
		w.open(&w.g, t, n, w.gamma)
		w.write(&w.k, &w.v, t, 1)
		w.prefetch(t+n, &w.queryTerms)
		for i := range w.readers {
			r, do, dq := &w.readers[i], w.byValue.Top(n), w.extra.Top(n)
			sum := w.sumInto(&j.gradIn.Q, &j.partialQ, r.index, j.H/j.Hq, task)
			w.Prefetch(&sum.dst, t+n, tileSize)
			r.o.LoadScaled(do, t, scale)
			w.readKeys(dq, do)
			w.addQueryTerms(i, t, dq)
			w.addOwnKeys(dq)
			sum.add(t, dq, t+n)
		}
		w.close()
	}
}

// sweepBackwards computes dkₜ = dSₜvₜ and dvₜ = dSₜᵀkₜ. It reverses every view,
// so u counts tokens from the end, and the gate that comes before token u is
// the one in row u-1.
func (w *worker) sweepBackwards(task int) {
	j, scale := w.job, float32(w.job.Scale)
	dk := w.sumInto(&j.gradIn.K, &j.partialK, j.KeyHead(w.Head), j.H/j.Hk, task)
	dv := j.gradIn.V.Tokens(w.Sequence, w.Head)
	reverse(&w.k, &w.v, &w.g, &dk.dst, &dk.partial, &dv, &w.queryTerms, &w.dg)
	for i := range w.readers {
		reverse(&w.readers[i].q, &w.readers[i].o)
	}

	w.start(w.stateIn(&j.gradOut.State))
	for i := w.tiles.count - 1; i >= 0; i-- {
		if w.tiles.updateBefore(i + 1) {
			w.update()
		}
		t, n := w.tiles.tile(i)
		u := w.Len - t - n
		if u == 0 {
			w.open(&simd.View{}, 0, 1, 0) // nothing decays between the last token and the final state
		} else {
			w.openAtAnchor(i+1, u-1, n)
		}
		for i := range w.readers {
			w.write(&w.readers[i].q, &w.readers[i].o, u, scale)
		}
		w.prefetch(u+n, &dv, &dk.dst, &w.queryTerms)

		k, v := w.byKey.Top(n), w.byValue.Top(n)
		w.k.Load(k, u)
		if grad := w.extra.Top(n); !dk.dst.Absent() || w.wantGates {
			w.v.Load(v, u)
			w.readKeys(grad, v)
			w.addKeyTerms(u, k, grad)
			w.addOwnKeys(grad)
			dk.add(u, grad, w.Len+u+n)
		}
		if !dv.Absent() {
			w.readValues(v, k)
			dv.Store(u, v)
		}
		w.close()
	}

	if w.Len > 0 {
		// The first token's gate is left, with no token before it.
		w.update()
		w.openAtAnchor(0, w.Len-1, 1)
		w.endGateGradient()
		w.close()
	}
	if dState := w.stateIn(&j.gradIn.State); !dState.Absent() {
		dState.Store(0, w.current(w.state))
	}
}

func reverse(views ...*simd.View) {
	for _, v := range views {
		*v = v.Reverse()
	}
}
