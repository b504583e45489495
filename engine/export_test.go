package engine

import "context"

// SubmitTogether is Submit for requests that the scheduler must find all at once.
func (e *Engine) SubmitTogether(ctx context.Context, requests ...Request) (streams []*Stream, err error) {
	gate := &Engine{model: e.model, tokenizer: e.tokenizer, limits: e.limits, wake: e.wake}
	for _, r := range requests {
		stream, err := gate.Submit(ctx, r)
		if err != nil {
			return nil, err
		}
		streams = append(streams, stream)
	}

	e.mutex.Lock()
	defer e.mutex.Unlock()
	e.arrivals = append(e.arrivals, gate.arrivals...)
	e.unfinished.requests += gate.unfinished.requests
	e.unfinished.tokens += gate.unfinished.tokens
	e.requests += gate.requests
	e.wakeScheduler()
	return streams, nil
}
