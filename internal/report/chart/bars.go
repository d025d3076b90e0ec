package chart

import (
	"image/color"
	"slices"

	xfont "golang.org/x/image/font"
	"gonum.org/v1/plot/text"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
)

// Tone is what a bar's colour says. Its Remark says the same in words.
type Tone int

// The tones.
const (
	Neutral Tone = iota
	Good
	Bad
)

var toneColours = map[Tone]color.RGBA{Neutral: rgb(0xafb8c1), Good: rgb(0x0072b2), Bad: rgb(0xd55e00)}

// Bar is one row of a panel. Its texts are single lines.
type Bar struct {
	Label, Figure, Remark string
	Aside                 string // a caveat on the figure
	Value                 float64
	Tone                  Tone
}

// Panel is a group of bars on one scale, which starts at zero.
type Panel struct {
	Title, Subtitle string
	Bars            []Bar
}

const (
	sheetWidth, sheetMargin vg.Length = 640, 18
	rowHeight, titleHeight  vg.Length = 19, 34
	labelWidth, remarkWidth vg.Length = 100, 90
)

// Sheet draws panels one above another, as a whole SVG file. It brings its own
// white ground, so that it reads on a light page and a dark one.
func Sheet(title, footer string, panels []Panel) string {
	height := 2*sheetMargin + 2*rowHeight + 4
	for _, panel := range panels {
		height += titleHeight + rowHeight*vg.Length(len(panel.Bars))
	}
	return render(sheetWidth, height, func(canvas draw.Canvas) {
		canvas.SetColor(color.White)
		canvas.Fill(canvas.Path())
		const room = sheetWidth - 2*sheetMargin
		y := height - sheetMargin - 8
		write(canvas, bold(14), sheetMargin, y, room, title)
		for _, panel := range panels {
			y -= titleHeight
			used := write(canvas, bold(11), sheetMargin, y, room/2, panel.Title) + 8
			write(canvas, textStyle(10, mutedColour), sheetMargin+used, y, room-used, panel.Subtitle)
			y = panel.drawBars(canvas, y)
		}
		write(canvas, textStyle(9, mutedColour), sheetMargin, sheetMargin, room, footer)
	})
}

// drawBars draws the rows below the baseline y, and returns that of the last.
func (p Panel) drawBars(canvas draw.Canvas, y vg.Length) vg.Length {
	const (
		left, right             = sheetMargin + labelWidth, sheetWidth - sheetMargin - remarkWidth
		figureWidth, asideWidth = 64, 80
	)
	room := right - left - figureWidth
	if slices.ContainsFunc(p.Bars, func(bar Bar) bool { return bar.Aside != "" }) {
		room -= asideWidth
	}
	longest := smallest
	for _, bar := range p.Bars {
		longest = max(longest, bar.Value)
	}
	for _, bar := range p.Bars {
		y -= rowHeight
		end := left + room*vg.Length(max(bar.Value, 0)/longest)
		if bar.Value > 0 {
			end = max(end, left+1)
		}
		canvas.SetColor(toneColours[bar.Tone])
		canvas.Fill(vg.Rectangle{Min: vg.Point{X: left, Y: y - 3}, Max: vg.Point{X: end, Y: y + 10}}.Path())
		write(canvas, textStyle(10.5, inkColour), sheetMargin, y, labelWidth-6, bar.Label)
		end += 10 + write(canvas, textStyle(10.5, inkColour), end+5, y, figureWidth-6, bar.Figure)
		write(canvas, textStyle(9, mutedColour), end, y, right-end-4, bar.Aside)
		remark := textStyle(10.5, mutedColour)
		if bar.Tone != Neutral {
			remark = bold(10.5)
			remark.Color = toneColours[bar.Tone]
		}
		write(canvas, remark, right, y, remarkWidth, bar.Remark)
	}
	return y
}

func bold(size vg.Length) text.Style {
	style := textStyle(size, inkColour)
	style.Font.Weight = xfont.WeightBold
	return style
}

// write sets a line of text on a baseline, cut to fit room, and returns the width to
// leave for it.
func write(canvas draw.Canvas, style text.Style, x, y, room vg.Length, line string) vg.Length {
	const maxRunes = 200 // more than fit across the sheet
	runes := []rune(line)
	for n := min(len(runes), maxRunes); n > 0 && style.Width(line) > room; n-- {
		line = string(runes[:n-1]) + "…"
	}
	canvas.SetColor(style.Color)
	canvas.FillString(style.Handler.Cache().Lookup(style.Font, style.Font.Size), vg.Point{X: x, Y: y}, line)
	const widestFont = 1.22 // DejaVu Sans, which stands in where there is no Arial
	return style.Width(line) * widestFont
}
