package simd

// These are the products of a tile of tokens with a state.

// Read sets c to a·state, finished with the writes. Where it can, it finishes each
// register tile of that product at once, so that its stores to c are spread among the products.
func (m *Multiplier) Read(c, a Mat, state *Panels, own *OwnWrites) {
	whole, gap := state.whole()
	size := productSize(c, whole)
	hasFewRows := c.Rows <= fewRows
	needsSeveralCalls := size > longestProduct
	if hasFewRows || needsSeveralCalls {
		m.MulState(c, a, state)
		m.Kernels.Causal(c, c, own)
		return
	}
	m.done += size
	x := m.waiting.Mat(c.Rows, PanelCols)
	m.Kernels.mulCausal(a, whole, gap, &m.ahead, m.pace, c, x, own.Factors, own.Weights, own.Values, own.Scale)
}

func mulCausalGo(a, b Mat, gap int, _ *queue, _ int, c, _, s, w, v Mat, scale float32) {
	for col := 0; col < c.Cols; col += PanelCols {
		panel := panelAt(b, gap, col)
		mulGo(c.Columns(col, panel.Cols), a, panel, factor{}, nil, 0)
	}
	causalGo(c, c, s, w, v, scale)
}

// MulState sets c = a·state.
func (m *Multiplier) MulState(c, a Mat, state *Panels) {
	for col, panel := range state.All() {
		m.Mul(c.Columns(col, panel.Cols), a, panel)
	}
}

// UpdateState sets state = diag(decay)·state + aᵀ·b, as [Multiplier.Update] does.
func (m *Multiplier) UpdateState(state *Panels, decay, a, b Mat) {
	whole, gap := state.whole()
	size := productSize(whole, b)
	isOnePanel := gap == 0
	needsSeveralCalls := size > longestProduct
	if isOnePanel || needsSeveralCalls {
		for col, panel := range state.All() {
			m.Update(panel, decay, a, b.Columns(col, panel.Cols))
		}
		return
	}
	m.done += size
	m.Kernels.updatePanels(whole, a, b, perRow(decay), &m.ahead, m.pace, gap)
}

func updatePanelsGo(c, a, b Mat, decay factor, _ *queue, _, gap int) {
	for col := 0; col < c.Cols; col += PanelCols {
		panel := panelAt(c, gap, col)
		mulTGo(panel, a, b.Columns(col, panel.Cols), decay, nil, 0)
	}
}
