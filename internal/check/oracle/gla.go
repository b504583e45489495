package oracle

import "github.com/linattn/linattn/internal/rule"

// GLA is the oracle of gated linear attention:
//
//	Sₜ = D·Sₜ₋₁ + k vᵀ
var GLA Oracle = &recurrence{advance: advanceGLA, retreat: retreatGLA, read: readRows, unread: unreadRows}

func advanceGLA(h *sweep, next, s matrix, t int) {
	h.decay(next, s, t)
	write(next, 1, h.at(h.in.K, t), h.at(h.in.V, t))
}

func retreatGLA(h *sweep, d *gradients, s matrix, t int) {
	multiply(d.at(rule.K, t), 1, d.state, h.at(h.in.V, t))
	read(d.at(rule.V, t), 1, d.state, h.at(h.in.K, t))
	h.undoDecay(d, s, t)
}
