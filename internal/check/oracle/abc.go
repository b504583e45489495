package oracle

import (
	"math"

	"gonum.org/v1/gonum/floats"

	"github.com/linattn/linattn/internal/rule"
)

// ABC is the oracle of attention with bounded-memory control. Each slot is a mean of the keys and
// values so far, weighted by exp(x) for that slot's logits x. After a slot's key and value, its
// row of the state has the largest logit so far, and the sum of exp(x - largest).
var ABC Oracle = &recurrence{advance: advanceABC, retreat: retreatABC, read: readSlots, unread: unreadSlots}

// A slotUpdate is what one logit does to one slot.
type slotUpdate struct {
	masked   bool    // whether the logit is -Inf, and so changes nothing
	replaces bool    // whether it becomes the largest
	largest  float64 // afterwards
	old, own float64 // the weights of what the slot held and of the token, over exp(largest)
}

func newSlotUpdate(x, largest, sum float64) slotUpdate {
	switch {
	case math.IsInf(x, -1):
		return slotUpdate{masked: true, old: 1}
	case sum <= 0:
		return slotUpdate{replaces: true, largest: x, own: 1}
	}
	u := slotUpdate{replaces: x > largest, largest: max(x, largest)}
	u.old = sum * math.Exp(largest-u.largest)
	u.own = math.Exp(x - u.largest)
	return u
}

func (u slotUpdate) total() float64 { return u.old + u.own }
func (u slotUpdate) kept() float64  { return u.old / u.total() }
func (u slotUpdate) share() float64 { return u.own / u.total() }

// slot returns the key and value in row i of a state, and the two numbers after them.
func (h *sweep) slot(s matrix, i int) (content []float64, largest, sum *float64) {
	data, width := row(s, i).Data, h.K+h.V
	return data[:width], &data[width], &data[width+1]
}

// slotUpdates returns what token t does to each slot of the state s, and its share of each.
func (h *sweep) slotUpdates(s matrix, t int) (updates []slotUpdate, shares vector) {
	logits := h.at(h.in.Own[0], t)
	shares = newVector(s.Rows)
	for i := range s.Rows {
		_, largest, sum := h.slot(s, i)
		updates = append(updates, newSlotUpdate(logits.Data[i*logits.Inc], *largest, *sum))
		shares.Data[i] = updates[i].share()
	}
	return updates, shares
}

func advanceABC(h *sweep, next, s matrix, t int) {
	updates, shares := h.slotUpdates(s, t)
	copy(next.Data, s.Data)
	for i, u := range updates {
		if u.masked {
			continue
		}
		content, largest, sum := h.slot(next, i)
		floats.Scale(u.kept(), content)
		*largest, *sum = u.largest, u.total()
	}
	h.writeSlots(next, shares, t)
}

func retreatABC(h *sweep, d *gradients, s matrix, t int) {
	updates, shares := h.slotUpdates(s, t)
	dShares := h.byRow
	h.unwriteSlots(d, dShares, shares, t)
	dx := d.at(rule.Own, t).Data
	for i, u := range updates {
		if u.masked {
			continue
		}
		content, _, sum := h.slot(s, i)
		dContent, dLargest, dSum := h.slot(d.state, i)

		// These are the gradients at the logarithms of the two weights, and at the new largest logit.
		between := u.kept() * u.share() * (dShares.Data[i] - floats.Dot(dContent, content))
		dLogOwn := between + *dSum*u.own
		dLogOld := -between + *dSum*u.old
		dNewLargest := *dLargest - *dSum*u.total()

		floats.Scale(u.kept(), dContent)
		dx[i] = dLogOwn
		*dLargest, *dSum = 0, 0
		if *sum > 0 {
			*dLargest, *dSum = dLogOld, dLogOld / *sum
		}
		if u.replaces {
			dx[i] += dNewLargest
		} else {
			*dLargest += dNewLargest
		}
	}
}
