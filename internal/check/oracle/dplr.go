package oracle

import "github.com/linattn/linattn/internal/rule"

// DPLR is the oracle of the rule whose transition is diagonal plus low rank:
//
//	u = Sₜ₋₁ᵀa        Sₜ = D·Sₜ₋₁ + k vᵀ + b uᵀ
var DPLR Oracle = &recurrence{advance: advanceDPLR, retreat: retreatDPLR, read: readRows, unread: unreadRows}

// These are the places of a and b among the rule's own vectors.
const ownA, ownB = 0, 1

func advanceDPLR(h *sweep, next, s matrix, t int) {
	a, b := h.at(h.in.Own[ownA], t), h.at(h.in.Own[ownB], t)
	u := h.byCol
	read(u, 1, s, a)
	advanceGLA(h, next, s, t)
	write(next, 1, b, u)
}

func retreatDPLR(h *sweep, d *gradients, s matrix, t int) {
	a, b := h.at(h.in.Own[ownA], t), h.at(h.in.Own[ownB], t)
	u, du := h.byCol, h.extra
	read(u, 1, s, a)
	multiply(d.at(rule.Own+ownB, t), 1, d.state, u)
	read(du, 1, d.state, b)
	multiply(d.at(rule.Own+ownA, t), 1, s, du)
	retreatGLA(h, d, s, t)
	write(d.state, 1, a, du)
}
