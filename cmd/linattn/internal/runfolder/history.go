package runfolder

import (
	"encoding/csv"
	"io"
	"math"
	"strconv"

	"github.com/linattn/linattn/cmd/linattn/internal/chart"
)

// A History has a row for the untrained model, and then one for each step. It has no times, so that it is the
// same however often the run was stopped.
type History []Row

// A Row has what was measured at one step. What was not is NaN.
type Row struct {
	Loss         float64 // of the step's batch, before its update
	HeldOutLoss  float64 // after the update
	Rate         float64
	GradientNorm float64 // before it was clipped
}

var columnNames = []string{"loss", "held_out_loss", "rate", "gradient_norm"}

func (r *Row) columns() []*float64 {
	return []*float64{&r.Loss, &r.HeldOutLoss, &r.Rate, &r.GradientNorm}
}

// NewHistory returns the history of a run that has measured nothing.
func NewHistory() History {
	none := math.NaN()
	return History{{Loss: none, HeldOutLoss: none, Rate: none, GradientNorm: none}}
}

// Steps returns how many steps have been taken.
func (h History) Steps() int { return len(h) - 1 }

// Last returns the row of the latest step.
func (h History) Last() *Row { return &h[len(h)-1] }

func (h History) writeTable(w io.Writer) error {
	table := csv.NewWriter(w) // It keeps its first error.
	table.Write(append([]string{"step"}, columnNames...))
	for step, row := range h {
		cells := []string{strconv.Itoa(step)}
		for _, value := range row.columns() {
			var cell string
			if !math.IsNaN(*value) {
				cell = strconv.FormatFloat(*value, 'g', 7, 64)
			}
			cells = append(cells, cell)
		}
		table.Write(cells)
	}
	table.Flush()
	return table.Error()
}

func (h History) writeChart(w io.Writer) error {
	training := chart.Line{Name: "training", Colour: "#0072b2"}
	heldOut := chart.Line{Name: "held out", Colour: "#d55e00"}
	add := func(line *chart.Line, step int, loss float64) {
		if !math.IsNaN(loss) {
			line.Points = append(line.Points, chart.Point{X: float64(step), Y: loss})
		}
	}
	for step, row := range h {
		add(&training, step, row.Loss)
		add(&heldOut, step, row.HeldOutLoss)
	}
	return chart.Chart{XLabel: "step", YLabel: "loss, in nats a token", Lines: []chart.Line{training, heldOut}}.Write(w)
}
