package monitor

import (
	"cmp"
	"slices"
	"strings"
)

// PageRows is how many rows a page has at most.
const PageRows = 50

// A Query picks a page of a list.
type Query struct {
	Contains string // only names that have this in them, in either case
	Sort     string // a column that the list knows, or else its first
	Page     int    // from 0
}

func (q Query) matches(name string) bool {
	return q.Contains == "" || strings.Contains(strings.ToLower(name), strings.ToLower(q.Contains))
}

// A Page is a part of a list.
type Page[Row any] struct {
	Rows  []Row `json:"rows"`
	First int   `json:"first"` // the place of the first row in the list
	Total int   `json:"total"`
	Size  int   `json:"size"` // of a full page
}

// pageOf returns the wanted page of sorted rows, or the nearest that there is.
func pageOf[Row any](rows []Row, q Query) Page[Row] {
	first := max(min(q.Page, (len(rows)-1)/PageRows), 0) * PageRows
	return Page[Row]{append([]Row{}, rows[first:min(first+PageRows, len(rows))]...), first, len(rows), PageRows}
}

// mostFirst sorts rows by a number, and keeps the order of equal ones.
func mostFirst[Row any](rows []Row, by func(*Row) int64) {
	slices.SortStableFunc(rows, func(a, b Row) int { return cmp.Compare(by(&b), by(&a)) })
}
