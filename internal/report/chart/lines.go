package chart

import (
	"slices"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
)

// Pen picks a colour, a marker and a dash pattern, so that no line is told from
// another by colour alone. Pen 0 is a quiet grey, for a line that the others
// are measured by.
type Pen int

var (
	markers = []draw.GlyphDrawer{
		draw.CircleGlyph{},
		polygon{{-0.85, -0.85}, {0.85, -0.85}, {0.85, 0.85}, {-0.85, 0.85}},
		polygon{{-1.2, -0.9}, {1.2, -0.9}, {0, 1.3}},
		polygon{{-1.25, 0}, {0, -1.25}, {1.25, 0}, {0, 1.25}},
		polygon{{-1.2, 0.9}, {1.2, 0.9}, {0, -1.3}},
		polygon{{-1, -1.1}, {1, 1.1}, {-1, 1.1}, {1, -1.1}},
		polygon{{-0.9, -1.2}, {-0.9, 1.2}, {1.3, 0}},
	}
	dashes = [][]vg.Length{nil, {6, 2.5}, {8, 2, 2, 2}}
)

// polygon is a solid marker, as x and y in radii. The library's hollow ones are too faint.
type polygon [][2]vg.Length

func (p polygon) DrawGlyph(canvas *draw.Canvas, style draw.GlyphStyle, centre vg.Point) {
	corners := make([]vg.Point, len(p))
	for i, corner := range p {
		corners[i] = centre.Add(vg.Point{X: corner[0], Y: corner[1]}.Scale(style.Radius))
	}
	canvas.FillPolygon(style.Color, corners)
}

// Colour returns the N of the pen's --series-N variable.
func (p Pen) Colour() int {
	if p == 0 {
		return 0
	}
	return 1 + int(p-1)%(len(seriesColours)-1)
}

func (p Pen) styles() (draw.LineStyle, draw.GlyphStyle) {
	colour := seriesColours[p.Colour()]
	if p == 0 {
		return draw.LineStyle{Color: colour, Width: 1.3, Dashes: []vg.Length{2, 2}},
			draw.GlyphStyle{Color: colour, Radius: 2.5, Shape: draw.PlusGlyph{}}
	}
	return draw.LineStyle{Color: colour, Width: 1.6, Dashes: dashes[int(p-1)/len(markers)%len(dashes)]},
		draw.GlyphStyle{Color: colour, Radius: 3, Shape: markers[int(p-1)%len(markers)]}
}

// Swatch returns a sample of the pen's line, for a legend.
func (p Pen) Swatch() string {
	return themed(render(28, 10, func(canvas draw.Canvas) {
		line, marker := p.styles()
		canvas.StrokeLine2(line, 0, 5, 28, 5)
		canvas.DrawGlyph(marker, canvas.Center())
	}))
}

// Point is one measurement.
type Point = plotter.XY

// Line is one store's points, from left to right.
type Line struct {
	Pen    Pen
	Points []Point
}

// maxMarkers on a line are enough to tell it from the others.
const maxMarkers = 9

// Lines draws a line chart for a page that defines the colour variables. A point
// that the axes cannot show leaves a gap, and with no other the result is "".
func Lines(x, y Axis, lines []Line) string {
	figure := plot.New()
	figure.BackgroundColor = nil
	rule := draw.LineStyle{Color: gridColour, Width: 0.7}
	figure.Add(&plotter.Grid{Vertical: rule, Horizontal: rule})

	empty := true
	for _, line := range slices.Backward(lines) { // the first is drawn on top
		stroke, marker := line.Pen.styles()
		for _, stretch := range stretches(line.Points, x, y) {
			empty = false
			figure.Add(&plotter.Line{XYs: stretch, LineStyle: stroke}, &plotter.Scatter{XYs: thin(stretch), GlyphStyle: marker})
		}
	}
	if empty {
		return ""
	}
	x.apply(&figure.X, false)
	y.apply(&figure.Y, true)
	figure.X.Label.Text = x.Title
	return themed(render(350, 230, func(canvas draw.Canvas) { figure.Draw(draw.Crop(canvas, 1, -3, 2, -3)) }))
}

// stretches splits points wherever one cannot be shown.
func stretches(points []Point, x, y Axis) []plotter.XYs {
	var all []plotter.XYs
	start := 0
	for end := 0; end <= len(points); end++ {
		if end < len(points) && x.shows(points[end].X) && y.shows(points[end].Y) {
			continue
		}
		if end > start {
			all = append(all, points[start:end])
		}
		start = end + 1
	}
	return all
}

// thin returns the points that get a marker, always the last among them.
func thin(points plotter.XYs) plotter.XYs {
	var marked plotter.XYs
	step := (len(points) + maxMarkers - 1) / maxMarkers
	for i := len(points) - 1; i >= 0; i -= step {
		marked = append(marked, points[i])
	}
	return marked
}
