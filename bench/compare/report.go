package compare

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
)

// A Report is a run, and the later ones that measured some of its rows again. No row is in two of them.
type Report []*Run

// A line is a reading with its results.
type line struct {
	reading
	Outcome
	row   row
	first bool // of the row's lines
	run   int  // index in the Report
}

func (r Report) lines(s section) (lines []line) {
	for _, row := range s.rows {
		for n, run := range r {
			outcome, found := run.Rows[row.name]
			for i, reading := range row.readings() {
				if found && (i == 0 || outcome.Samples != nil) {
					lines = append(lines, line{reading, outcome, row, i == 0, n})
				}
			}
		}
	}
	return lines
}

// String gives the hardware and the tables, in Markdown.
func (r Report) String() string { return r.markdown(nil) }

// markdown puts images, by the name of their section, above the tables.
func (r Report) markdown(images map[string]string) string {
	var b strings.Builder
	fmt.Fprintf(&b, "Measured %s.\n", r[0].conditions(&Run{}))
	for n, run := range r[1:] {
		fmt.Fprintf(&b, "Rows marked %s are from another run, %s.\n", runMark(n+1), run.conditions(r[0]))
	}
	b.WriteString("\nFigures are medians, with the range of the rounds. A ratio above 1 favours Weir.\n")
	for _, s := range sections {
		if lines := r.lines(s); len(lines) > 0 {
			fmt.Fprintf(&b, "\n### %s\n\n", s.title)
			if s.note != "" {
				b.WriteString(s.note + "\n\n")
			}
			b.WriteString(images[s.name] + table(lines))
		}
	}
	return b.String()
}

// conditions gives the run's time, and whatever else sets it apart from another.
func (r *Run) conditions(other *Run) string {
	text := "on " + r.Started.Format("2006-01-02 at 15:04")
	if r.Kafka != other.Kafka {
		text += " against Apache Kafka " + r.Kafka
	}
	if r.Rounds != other.Rounds || r.RoundSeconds != other.RoundSeconds {
		text += fmt.Sprintf(", with `--rounds %d --round-time %gs`", r.Rounds, r.RoundSeconds)
	}
	if r.Tiny {
		text += ", at tiny sizes whose figures mean nothing"
	}
	if r.Machine != other.Machine {
		text += ". Hardware: " + r.Machine
	}
	return text
}

func runMark(run int) string {
	if run == 0 {
		return ""
	}
	return fmt.Sprintf("<sup>%d</sup>", run)
}

// columns are those that a table may have. One that is empty in every line is left out.
var columns = []struct {
	heading string
	cell    func(line) string
}{
	{"Row", once(func(l line) string { return "`" + l.row.name + "`" + runMark(l.run) })},
	{"What", func(l line) string { return l.title }},
	{"Who syncs", once(func(l line) string { return l.row.durability.name })},
	{"Unit", func(l line) string { return l.metric.unit }},
	{"Kafka", func(l line) string { return l.spread(kafkaSide) }},
	{"Weir", func(l line) string { return l.spread(weirSide) }},
	{"Floor", func(l line) string { return l.spread(floorSide) }},
	{"Ratio", func(l line) string { return ratioText(l.ratio(l.metric)) }},
	{"Records per CPU-second: Kafka / Weir / floor", once(func(l line) string { return l.medians(perCPU, kafkaSide, weirSide, floorSide) })},
	{"Ratio per CPU-second", once(func(l line) string { return ratioText(l.ratio(perCPU)) })},
	{"MiB: Kafka / Weir", once(line.memoryText)},
	{"Goal", line.goalText},
	{"Verdict", line.verdictText},
}

// once keeps a cell that describes the whole row to its first line.
func once(cell func(line) string) func(line) string {
	return func(l line) string {
		if !l.first {
			return ""
		}
		return cell(l)
	}
}

func table(lines []line) string {
	grid := make([][]string, 2+len(lines))
	for _, c := range columns {
		cells := []string{c.heading, "---"}
		for _, l := range lines {
			cells = append(cells, c.cell(l))
		}
		if slices.Max(cells[2:]) == "" {
			continue
		}
		for i, cell := range cells {
			grid[i] = append(grid[i], cell)
		}
	}
	var b strings.Builder
	for _, cells := range grid {
		b.WriteString("| " + strings.Join(cells, " | ") + " |\n")
	}
	return b.String()
}

func (l line) spread(p product) string {
	s, format := l.summary(p, l.metric), l.metric.format
	switch len(l.Samples[p]) {
	case 0:
		return ""
	case 1:
		return format(s.median)
	}
	return fmt.Sprintf("%s (%s–%s)", format(s.median), format(min(s.worst, s.best)), format(max(s.worst, s.best)))
}

// medians gives a figure for each product, up to the last that has one.
func (l line) medians(m metric, products ...product) string {
	var texts []string
	for _, p := range products {
		text := "–"
		if median := l.summary(p, m).median; median > 0 {
			text = m.format(median)
		}
		texts = append(texts, text)
	}
	return strings.TrimRight(strings.Join(texts, " / "), " /–")
}

// memoryText leaves out rows whose brokers come and go: those that measure memory have a line for it.
func (l line) memoryText() string {
	if l.row.fresh {
		return ""
	}
	return l.medians(memory, kafkaSide, weirSide)
}

func (l line) verdictText() string {
	switch {
	case l.Failure != "":
		return "**failed**"
	case l.NotRun != "":
		return "not run: " + strings.Join(strings.Fields(l.NotRun), " ")
	}
	v, floorBeaten := l.judge(l.Outcome)
	var parts []string
	if v == missed {
		parts = append(parts, "**missed**")
	} else if v != "" {
		parts = append(parts, string(v))
	}
	if ratio := l.ratio(l.metric); ratio > 0 && ratio < 1 {
		parts = append(parts, "behind Kafka")
	}
	if floorBeaten {
		parts = append(parts, "**the floor is wrong: Weir beats it**")
	}
	return strings.Join(parts, "; ")
}

// ratioText rounds down, so that a miss never reads as a hit.
func ratioText(ratio float64) string {
	if ratio == 0 {
		return ""
	}
	return fmt.Sprintf("%.2f", math.Floor(100*ratio)/100)
}

// format gives three significant digits. It rounds towards the worse, so that a miss never reads as a hit.
func (m metric) format(v float64) string {
	const slack = 1e-9 // for what binary fractions add to a round figure
	if v <= 0 {
		return fmt.Sprintf("%.3g", v)
	}
	step := math.Pow(10, math.Floor(math.Log10(v))-2)
	if m.lowerIsBetter {
		v = math.Ceil(v/step-slack) * step
	} else {
		v = math.Floor(v/step+slack) * step
	}
	switch {
	case v >= 1e6 && v < 1e9:
		return fmt.Sprintf("%.3g\u00a0M", v/1e6)
	case v < 1000:
		return fmt.Sprintf("%.3g", v)
	}
	digits := strconv.FormatFloat(v, 'f', 0, 64)
	for i := len(digits) - 3; i > 0; i -= 3 {
		digits = digits[:i] + "," + digits[i:]
	}
	return digits
}
