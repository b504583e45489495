package layer

// LoadOn is Load with a choice of kernels.
var LoadOn = load

// SetBatchTokens lets a short call take the path of a long one.
func (l *Layer) SetBatchTokens(tokens int) { l.batchTokens = tokens }
