// Package chart draws lines as SVG.
package chart

import (
	_ "embed"
	"html/template"
	"io"
	"math"
	"slices"
	"strconv"
)

// A Chart is some lines over one pair of axes, each of which starts at 0.
type Chart struct {
	XLabel, YLabel string
	Lines          []Line
}

// A Line has finite points that are not negative, from left to right.
type Line struct {
	Name, Colour string
	Points       []Point
}

// A Point is a place on a chart.
type Point struct{ X, Y float64 }

// These are the edges of the area that has the lines, in pixels. chart.tmpl draws the frame around it.
const left, right, top, bottom = 60, 700, 40, 350

//go:embed chart.tmpl
var source string

var svg = template.Must(template.New("chart").Parse(source))

// Write draws the chart. It leaves out the lines that have no points.
func (c Chart) Write(w io.Writer) error {
	var largest Point
	for _, line := range c.Lines {
		for _, p := range line.Points {
			largest = Point{X: max(largest.X, p.X), Y: max(largest.Y, p.Y)}
		}
	}
	const leastSteps = 5 // With these the ticks are whole numbers.
	x := newAxis(max(largest.X, leastSteps), left, right)
	y := newAxis(largest.Y, bottom, top)

	type drawnLine struct {
		Line
		Legend int // its left edge
	}
	const legendWidth = 140
	var drawn []drawnLine
	for _, line := range c.Lines {
		line.Points = thinned(line.Points)
		for i, p := range line.Points {
			line.Points[i] = Point{X: x.pixel(p.X), Y: y.pixel(p.Y)}
		}
		if len(line.Points) > 0 {
			drawn = append(drawn, drawnLine{Line: line, Legend: left + legendWidth*len(drawn)})
		}
	}
	return svg.Execute(w, map[string]any{"Chart": c, "XTicks": x.ticks(), "YTicks": y.ticks(), "Lines": drawn})
}

// thinned returns at most one point for every other pixel, each of which is the mean of some neighbours.
func thinned(points []Point) (means []Point) {
	const mostPoints = (right - left) / 2
	for neighbours := range slices.Chunk(points, len(points)/mostPoints+1) {
		var mean Point
		for _, p := range neighbours {
			mean.X += p.X / float64(len(neighbours))
			mean.Y += p.Y / float64(len(neighbours))
		}
		means = append(means, mean)
	}
	return means
}

// An axis maps the values from 0 to a whole number of intervals to the pixels between two edges.
type axis struct {
	interval   float64
	intervals  int
	start, end float64
}

// newAxis returns an axis that reaches a value in a few intervals, each 1, 2 or 5 times a power of ten.
func newAxis(largest, start, end float64) axis {
	const mostIntervals, leastReach = 8, 1e-6
	largest = max(largest, leastReach)
	power := math.Pow(10, math.Floor(math.Log10(largest/mostIntervals)))
	a := axis{start: start, end: end}
	for _, factor := range []float64{1, 2, 5, 10} {
		a.interval = factor * power
		a.intervals = int(math.Ceil(largest / a.interval))
		if a.intervals <= mostIntervals {
			break
		}
	}
	return a
}

func (a axis) pixel(value float64) float64 {
	share := value / (a.interval * float64(a.intervals))
	return math.Round(10*(a.start+share*(a.end-a.start))) / 10
}

type tick struct {
	Label string
	Pixel float64
}

func (a axis) ticks() (ticks []tick) {
	for i := range a.intervals + 1 {
		value := float64(i) * a.interval
		ticks = append(ticks, tick{Label: strconv.FormatFloat(value, 'g', 7, 64), Pixel: a.pixel(value)})
	}
	return ticks
}
