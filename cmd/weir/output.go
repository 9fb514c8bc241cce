package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"strings"
	"text/tabwriter"
	"unicode"
)

// printable escapes whatever a terminal would act on instead of showing.
func printable(s string) string {
	var out strings.Builder
	for _, r := range s {
		if unicode.IsPrint(r) {
			out.WriteRune(r)
		} else {
			out.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return out.String()
}

// idList writes broker ids for a table's cell.
func idList(ids []int32) string {
	return cmp.Or(strings.ReplaceAll(strings.Trim(fmt.Sprint(ids), "[]"), " ", ","), "-")
}

// cells writes a table's row.
func cells(values ...any) (row []string) {
	for _, value := range values {
		if ids, ok := value.([]int32); ok {
			value = idList(ids)
		}
		row = append(row, fmt.Sprint(value))
	}
	return row
}

// printTable writes rows in aligned columns. An empty row starts a new table.
func printTable(w io.Writer, rows [][]string) error {
	var text strings.Builder
	for _, row := range rows {
		for i, cell := range row {
			if i > 0 {
				text.WriteByte('\t')
			}
			text.WriteString(printable(cell))
		}
		text.WriteByte('\n')
	}
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	if _, err := io.WriteString(table, text.String()); err != nil {
		return err
	}
	return table.Flush()
}

// printResult writes value as one line of JSON, or else rows as a table.
func printResult(w io.Writer, asJSON bool, value any, rows [][]string) error {
	if asJSON {
		return json.NewEncoder(w).Encode(value)
	}
	return printTable(w, rows)
}

// printStatuses prints the outcome for each topic, group or user, and fails if any of them did.
func printStatuses(w io.Writer, asJSON bool, kind, success string, names []string, outcome func(string) error) error {
	type status struct {
		Topic  *string `json:"topic,omitempty"`
		Group  *string `json:"group,omitempty"`
		User   *string `json:"user,omitempty"`
		Status string  `json:"status"`
		Error  string  `json:"error,omitempty"`
	}
	var statuses []status
	rows, failed := [][]string{{strings.ToUpper(kind), "STATUS"}}, 0
	for _, name := range names {
		s, text := map[string]status{"topic": {Topic: &name}, "group": {Group: &name}, "user": {User: &name}}[kind], success
		s.Status = success
		if err := outcome(name); err != nil {
			s.Status, s.Error, text = "failed", errorText(err), "failed: "+errorText(err)
			failed++
		}
		statuses, rows = append(statuses, s), append(rows, []string{name, text})
	}
	if err := printResult(w, asJSON, statuses, rows); err != nil || failed == 0 {
		return err
	}
	return fmt.Errorf("%d of %d %ss could not be %s", failed, len(names), kind, success)
}
