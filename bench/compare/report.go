package compare

import (
	"context"
	"fmt"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/weir-mq/weir/bench"
)

// The report replaces whatever a page has between these lines.
const (
	beginMark = "<!-- results: written by make bench -->\n"
	endMark   = "<!-- end of results -->\n"
)

// Report is every measurement of a Run.
type Report struct {
	Date     string    `json:"date"`
	Machine  string    `json:"machine"`
	Kafka    string    `json:"kafka_version"`
	Rows     []Outcome `json:"rows"`
	Failover []Stalls  `json:"failover"`

	options *Options
}

// Outcome is a row's measured rounds.
type Outcome struct {
	Name  string         `json:"name"`
	Kafka []bench.Result `json:"kafka"`
	Weir  []bench.Result `json:"weir"`

	row row
}

func newReport(ctx context.Context, o *Options) (*Report, error) {
	machine, err := describeMachine(ctx, o.Dir)
	return &Report{Date: time.Now().Format(time.DateOnly), Machine: machine, Kafka: o.Jars.Version, options: o}, err
}

// String gives the hardware line and the tables, in Markdown.
func (r *Report) String() string {
	var rounds, sustained strings.Builder
	for _, o := range r.Rows {
		if o.row.sustained {
			sustained.WriteString(o.sustainedLine(r.options))
		} else {
			rounds.WriteString(o.roundsLine())
		}
	}
	var b strings.Builder
	fmt.Fprintf(&b, "Measured on %s against Apache Kafka %s. Hardware: %s.\n", r.Date, r.Kafka, r.Machine)
	if rounds.Len() > 0 {
		fmt.Fprintf(&b, "\nMedians of %d rounds of up to %g s, with the lowest and the highest. A ratio above 1 favours Weir.\n\n",
			r.options.Rounds, r.options.RoundTime.Seconds())
		b.WriteString(header("Row", "Load", "Who syncs", "Unit", "Kafka", "Weir", "Ratio", "Ratio per broker CPU-second") + rounds.String())
	}
	if sustained.Len() > 0 {
		slowest := fmt.Sprintf("slowest %g s", min(bench.Window, r.options.Sustain).Seconds())
		fmt.Fprintf(&b, "\nSustained for %g s while segments roll, in records/s of 100 B. Each broker has its default durability, so only Weir syncs.\n\n",
			r.options.Sustain.Seconds())
		b.WriteString(header("Row", "Producer", "Kafka", "Kafka, "+slowest, "Weir", "Weir, "+slowest, "Ratio") + sustained.String())
	}
	if len(r.Failover) > 0 {
		b.WriteString("\nFailover of three Weir brokers: the longest that any write waited, in seconds. No record was lost or repeated.\n\n")
		b.WriteString(header("Row", "Fault", "Partitions", "Each round", "Longest", "Goal"))
		for _, s := range r.Failover {
			b.WriteString(s.line())
		}
	}
	return b.String()
}

// line rounds up, so that a miss never reads as a hit.
func (s Stalls) line() string {
	seconds := func(v float64) string { return fmt.Sprintf("%.2f", math.Ceil(100*v)/100) }
	var each []string
	for _, v := range s.Seconds {
		each = append(each, seconds(v))
	}
	return line("`"+s.Name+"`", s.row.title, figure(float64(s.Partitions)), strings.Join(each, ", "), seconds(slices.Max(s.Seconds)), s.row.goal)
}

func (o Outcome) roundsLine() string {
	m := o.row.metric
	kafka, weir := summarize(o.Kafka, m.of), summarize(o.Weir, m.of)
	advantage := ratio(weir.median, kafka.median)
	if m.lowerIsBetter {
		advantage = ratio(kafka.median, weir.median)
	}
	perCPU := bench.Result.RecordsPerCPUSecond
	return line("`"+o.Name+"`", o.row.title, o.row.durability.name, m.unit, kafka.String(), weir.String(),
		advantage, ratio(summarize(o.Weir, perCPU).median, summarize(o.Kafka, perCPU).median))
}

func (o Outcome) sustainedLine(options *Options) string {
	kafka, weir, title := o.Kafka[0], o.Weir[0], o.row.title
	if o.row.briefKafka {
		title += fmt.Sprintf("; Kafka for %.3g s", options.sustain(o.row, true).Seconds())
	}
	return line("`"+o.Name+"`", title, figure(kafka.RecordsPerSecond), figure(kafka.SlowestWindow),
		figure(weir.RecordsPerSecond), figure(weir.SlowestWindow), ratio(weir.RecordsPerSecond, kafka.RecordsPerSecond))
}

func line(cells ...string) string { return "| " + strings.Join(cells, " | ") + " |\n" }

func header(cells ...string) string {
	return line(cells...) + strings.Repeat("|---", len(cells)) + "|\n"
}

type summary struct{ low, median, high float64 }

func summarize(results []bench.Result, of func(bench.Result) float64) summary {
	var values []float64
	for _, r := range results {
		values = append(values, of(r))
	}
	slices.Sort(values)
	n := len(values)
	return summary{values[0], (values[(n-1)/2] + values[n/2]) / 2, values[n-1]}
}

func (s summary) String() string {
	return fmt.Sprintf("%s (%s–%s)", figure(s.median), figure(s.low), figure(s.high))
}

// ratio rounds down, so that a miss never reads as a hit.
func ratio(a, b float64) string {
	if a == 0 || b == 0 {
		return "–" // too brief for the CPU clock
	}
	return fmt.Sprintf("%.2f", math.Floor(100*a/b)/100)
}

// figure gives three significant digits, with thousands separated.
func figure(v float64) string {
	if v < 100 {
		return fmt.Sprintf("%.3g", v)
	}
	step := math.Pow(10, math.Floor(math.Log10(v))-2)
	digits := strconv.FormatFloat(math.Floor(v/step)*step, 'f', 0, 64)
	for i := len(digits) - 3; i > 0; i -= 3 {
		digits = digits[:i] + "," + digits[i:]
	}
	return digits
}

// Page is a Markdown file with a marked place for a report.
type Page struct{ path string }

// OpenPage checks that the file has the marks, so that a long run is not made in vain.
func OpenPage(path string) (Page, error) {
	_, _, err := Page{path}.split()
	return Page{path}, err
}

func (p Page) split() (before, after string, err error) {
	text, err := os.ReadFile(p.path)
	if err != nil {
		return "", "", err
	}
	before, rest, _ := strings.Cut(string(text), beginMark)
	_, after, found := strings.Cut(rest, endMark)
	if !found {
		return "", "", fmt.Errorf("%q has no place for results: add the lines %q and %q", p.path, strings.TrimSpace(beginMark), strings.TrimSpace(endMark))
	}
	return before, after, nil
}

// Write puts the report in place of the last one.
func (p Page) Write(r *Report) error {
	before, after, err := p.split()
	if err != nil {
		return err
	}
	return os.WriteFile(p.path, []byte(before+beginMark+"\n"+r.String()+"\n"+endMark+after), 0o644)
}
