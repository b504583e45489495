package chart

import (
	"bytes"
	"encoding/xml"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

type drawing struct {
	Texts []string `xml:"text"`
	Lines []struct {
		Points string `xml:"points,attr"`
	} `xml:"g>polyline"`
}

func draw(t *testing.T, lines ...Line) (d drawing) {
	var text bytes.Buffer
	require.NoError(t, Chart{XLabel: "x", YLabel: "a < b", Lines: lines}.Write(&text))
	require.NotContains(t, text.String(), "NaN")
	require.NoError(t, xml.Unmarshal(text.Bytes(), &d))
	return d
}

func TestPointsLieOnTheirTicks(t *testing.T) {
	d := draw(t, Line{Name: "empty"}, Line{Name: "loss", Points: []Point{{X: 0, Y: 0.3}, {X: 20, Y: 0.15}, {X: 40, Y: 0}}})
	require.Equal(t, "0 0.05 0.1 0.15 0.2 0.25 0.3 0 5 10 15 20 25 30 35 40 x a < b loss", strings.Join(d.Texts, " "))
	require.Len(t, d.Lines, 1)
	require.Equal(t, "60,40 380,195 700,350 ", d.Lines[0].Points)
}

func TestALonePointAtZero(t *testing.T) {
	require.Equal(t, "60,350 ", draw(t, Line{Points: []Point{{}}}).Lines[0].Points)
}

func TestALongLineIsThinned(t *testing.T) {
	points := make([]Point, 10_000)
	for i := range points {
		points[i] = Point{X: float64(i), Y: 1}
	}
	require.InDelta(t, 310, len(strings.Fields(draw(t, Line{Points: points}).Lines[0].Points)), 10)
}
