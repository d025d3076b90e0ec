// Package chart draws the project's figures as SVG, with gonum/plot.
package chart

import (
	"fmt"
	"image/color"
	"strings"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/font"
	"gonum.org/v1/plot/text"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
	"gonum.org/v1/plot/vg/vgsvg"
)

var (
	inkColour   = rgb(0x1f2328)
	mutedColour = rgb(0x59636e)
	gridColour  = rgb(0xdde2e7)

	// seriesColours are a grey, then Okabe and Ito's palette for colour-blind
	// readers, with a dark gold for their yellow, which is lost on white.
	seriesColours = []color.RGBA{
		rgb(0x8b949e), rgb(0x0072b2), rgb(0xd55e00), rgb(0x009e73), rgb(0xcc79a7),
		rgb(0xe69f00), rgb(0x56b4e9), rgb(0x24292f), rgb(0x7a6a00),
	}
)

func rgb(hex uint32) color.RGBA {
	return color.RGBA{R: uint8(hex >> 16), G: uint8(hex >> 8), B: uint8(hex), A: 0xff}
}

func textStyle(size vg.Length, colour color.Color) text.Style {
	return text.Style{
		Color:   colour,
		Font:    font.Font{Typeface: "Liberation", Variant: "Sans", Size: size},
		Handler: plot.DefaultTextHandler,
	}
}

// render returns an svg element. Text is laid out with the metrics of Liberation
// Sans, which Arial and Helvetica share.
func render(width, height vg.Length, paint func(draw.Canvas)) string {
	canvas := vgsvg.New(width, height)
	paint(draw.New(canvas))
	var document strings.Builder
	_, _ = canvas.WriteTo(&document) // a Builder never fails
	_, element, _ := strings.Cut(document.String(), "<svg ")
	return `<svg font-family="Arial, Helvetica, Liberation Sans, sans-serif" ` + inheritFont.Replace(element)
}

var inheritFont = strings.NewReplacer(
	`style="font-family:Liberation Sans;font-variant:normal;font-weight:normal;font-style:normal;`, `style="`,
)

// themed hands a figure's colours over to the page's style sheet, as the variables
// --muted, --grid and --series-N. The figure must hold no text of a user's.
func themed(svg string) string {
	var pairs []string
	name := func(colour color.RGBA, variable string) {
		pairs = append(pairs, fmt.Sprintf("#%02X%02X%02X", colour.R, colour.G, colour.B), "var(--"+variable+")")
	}
	name(mutedColour, "muted")
	name(gridColour, "grid")
	for i, colour := range seriesColours {
		name(colour, fmt.Sprint("series-", i))
	}
	return strings.NewReplacer(pairs...).Replace(svg)
}
