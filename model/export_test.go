package model

// LoadOn is Load with a choice of kernels.
var LoadOn = load

// SetBatchTokens lets a short call take the path of a long one.
func (m *Model) SetBatchTokens(tokens int) { m.batchTokens = tokens }

// MayOverflow reports whether every call has to back its slots up.
func (m *Model) MayOverflow() bool { return m.loaded.MayOverflow }
