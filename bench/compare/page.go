package compare

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// The report replaces whatever a page has between these lines.
const (
	beginMark = "<!-- results: written by make bench -->\n"
	endMark   = "<!-- end of results -->\n"
)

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

// Update writes a run's results to the page, and their charts to docs/ beside it. A run of chosen rows
// replaces only those, among the results that the last update left in dir.
func (p Page) Update(dir string, run *Run) error {
	report, err := merge(dir, run)
	if err != nil {
		return err
	}
	before, after, err := p.split()
	if err != nil {
		return err
	}
	images := make(map[string]string)
	for _, s := range sections {
		if svg := chart(s.title, report.lines(s)); svg != "" {
			link := "docs/bench-" + s.name + ".svg"
			if err := writeFile(filepath.Join(filepath.Dir(p.path), link), []byte(svg)); err != nil {
				return err
			}
			images[s.name] = fmt.Sprintf("![The table's ratios, beside their goals](%s)\n\n", link)
		}
	}
	return writeFile(p.path, []byte(before+beginMark+"\n"+report.markdown(images)+"\n"+endMark+after))
}

// writeFile makes the folder too.
func writeFile(path string, data []byte) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	return os.WriteFile(path, data, 0o644)
}
