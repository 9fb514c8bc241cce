package compare

import (
	"fmt"
	"html"
	"math"
	"slices"
	"strings"
)

// A chart's measures, in pixels.
const (
	chartWidth = 760
	plotLeft   = 290
	plotRight  = chartWidth - 60
	plotTop    = 58
	barPitch   = 22
	barHeight  = 12
)

// Each colour has a contrast of at least 3.5 with both white and black, so the page's own background will do.
const (
	inkColour  = "#768390"
	goodColour = "#1f8a70"
	nearColour = "#3b82d6"
	missColour = "#d1602b"
)

var verdictColours = map[verdict]string{met: goodColour, nearFloor: nearColour, missed: missColour, "": inkColour}

// chart draws each line's ratio to Kafka beside its goal, as SVG. It returns "" if no line has one.
func chart(title string, lines []line) string {
	lines = slices.DeleteFunc(slices.Clone(lines), func(l line) bool { return l.ratio(l.judged()) == 0 })
	if len(lines) == 0 {
		return ""
	}
	scale := logScale{low: 0, high: 1}
	for _, l := range lines {
		scale.cover(l.ratio(l.judged()))
		scale.cover(max(l.goal.ratio, 1))
	}
	bottom := float64(plotTop + barPitch*len(lines))

	var c canvas
	fmt.Fprintf(&c, `<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%g" viewBox="0 0 %[1]d %[2]g" font-family="sans-serif" font-size="13">`+"\n",
		chartWidth, bottom+28)
	c.text(0, 16, `font-weight="bold"`, title+": how many times better than Kafka")
	c.legend(38)
	for power := scale.low; power <= scale.high; power += math.Ceil((scale.high - scale.low) / 8) {
		x := scale.x(math.Exp2(power))
		c.box(x-0.5, plotTop-4, 1, bottom-plotTop+4, inkColour, 0.25)
		c.text(x, bottom+18, `text-anchor="middle"`, fmt.Sprintf("%gx", math.Exp2(power)))
	}
	for i, l := range lines {
		c.bar(l, scale, float64(plotTop+barPitch*i))
	}
	c.box(scale.x(1)-0.5, plotTop-4, 1, bottom-plotTop+4, inkColour, 1)
	return c.String() + "</svg>\n"
}

// logScale spreads the ratios between two powers of two over the plot.
type logScale struct{ low, high float64 }

func (s *logScale) cover(ratio float64) {
	s.low, s.high = min(s.low, math.Floor(math.Log2(ratio))), max(s.high, math.Ceil(math.Log2(ratio)))
}

func (s *logScale) x(ratio float64) float64 {
	return plotLeft + (plotRight-plotLeft)*(math.Log2(ratio)-s.low)/(s.high-s.low)
}

type canvas struct{ strings.Builder }

func (c *canvas) text(x, y float64, attributes, text string) {
	fmt.Fprintf(c, `<text x="%.1f" y="%.1f" fill="%s" %s>%s</text>`+"\n", x, y, inkColour, attributes, html.EscapeString(text))
}

func (c *canvas) box(x, y, width, height float64, colour string, opacity float64) {
	fmt.Fprintf(c, `<rect x="%.1f" y="%.1f" width="%.1f" height="%.1f" fill="%s" fill-opacity="%g"/>`+"\n", x, y, width, height, colour, opacity)
}

// goalMark goes across a bar whose top is at y.
func (c *canvas) goalMark(x, y float64) { c.box(x-1.5, y-4, 3, barHeight+8, inkColour, 1) }

func (c *canvas) legend(baseline float64) {
	top := baseline - barHeight + 1
	c.goalMark(2, top)
	c.text(10, baseline, "", "goal")
	x := 64.0
	for _, v := range []verdict{met, nearFloor, missed} {
		c.box(x, top, barHeight, barHeight, verdictColours[v], 1)
		c.text(x+18, baseline, "", string(v))
		x += 46 + 6.5*float64(len(v))
	}
}

func (c *canvas) bar(l line, scale logScale, y float64) {
	ratio := l.ratio(l.judged())
	v, _ := l.judge(l.Outcome)
	left, right := scale.x(min(ratio, 1)), scale.x(max(ratio, 1))
	c.text(plotLeft-12, y+barHeight-1, `text-anchor="end"`, l.label())
	c.box(left, y, right-left, barHeight, verdictColours[v], 1)
	if l.goal.ratio > 0 {
		c.goalMark(scale.x(l.goal.ratio), y)
	}
	c.text(chartWidth-2, y+barHeight-1, `text-anchor="end"`, ratioText(ratio))
}

// label names a line in the room that a chart has.
func (l line) label() string {
	const maxRunes = 42
	label := l.row.name
	if !l.first {
		label += ": " + strings.ReplaceAll(l.title, "`", "")
	}
	if l.goal.perCPU {
		label += ", per CPU-second"
	}
	if runes := []rune(label); len(runes) > maxRunes {
		return string(runes[:maxRunes-1]) + "…"
	}
	return label
}
