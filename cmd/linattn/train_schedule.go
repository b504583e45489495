package main

import "math"

// A schedule gives the learning rate of each update.
type schedule struct {
	rate   float64 // the highest
	warmUp int     // the updates before that
	shape  string  // a key of decays
}

// decays give the share of the highest rate that is left when some share of the later updates has been made.
var decays = map[string]func(done float64) float64{
	"linear":   func(done float64) float64 { return 1 - done },
	"cosine":   func(done float64) float64 { return (1 + math.Cos(math.Pi*done)) / 2 },
	"constant": func(float64) float64 { return 1 },
}

// rateAfter returns the rate of the update that follows so many others. It is never 0, which would waste one.
func (s schedule) rateAfter(made, total int) float64 {
	if made < s.warmUp {
		return s.rate * float64(made+1) / float64(s.warmUp+1)
	}
	return s.rate * decays[s.shape](float64(made-s.warmUp)/float64(total-s.warmUp))
}
