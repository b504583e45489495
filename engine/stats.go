package engine

// Stats describe an engine at the end of its latest batch.
type Stats struct {
	_ struct{}

	Running   int   // requests
	Waiting   int   // requests
	Snapshots int   // in the cache
	Memory    int64 // the bytes that are in use, or reserved for running requests
	Budget    int64 // the most that Memory can be

	// The rest count from the engine's start.

	Requests  int64 // that were accepted
	Refused   int64 // requests that were not
	Cancelled int64 // requests whose context ended, or whose reader left
	Failed    int64 // requests that ended with any other error

	PromptTokens   int64 // of the requests that have begun
	CachedTokens   int64 // the prompt tokens that did not have to be read
	AnswerTokens   int64
	DraftedTokens  int64 // that were guessed and verified
	AcceptedTokens int64 // the drafted tokens that were right

	Batches     int64 // calls of the model
	Evictions   int64 // of snapshots
	Suspensions int64 // how often a request was set aside, for lack of memory or of a reader
}

// Stats returns the engine's statistics. They include each request whose stream has ended.
func (e *Engine) Stats() Stats {
	e.mutex.Lock()
	defer e.mutex.Unlock()
	stats := e.published
	stats.Waiting = e.unfinished.requests - stats.Running
	stats.Budget = e.limits.memory
	stats.Requests = e.requests
	stats.Refused = e.refused
	return stats
}
