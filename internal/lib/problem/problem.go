// Package problem describes what is wrong with a user's input: where, why, and how to fix it.
package problem

import (
	"fmt"
	"strings"
)

// A Problem is one thing for a person to fix.
type Problem struct {
	File  string `json:"file,omitempty"`
	Line  int    `json:"line,omitempty"`
	Field string `json:"field,omitempty"`
	Cause string `json:"cause"`
	Fix   string `json:"fix,omitempty"`
}

// Error gives the place and cause on one line, and the fix indented below.
func (p Problem) Error() string {
	if p.Fix == "" {
		return p.headline()
	}
	return p.headline() + "\n  " + p.Fix
}

func (p Problem) headline() string {
	var parts []string
	switch {
	case p.File != "" && p.Line > 0:
		parts = append(parts, fmt.Sprintf("%s:%d", p.File, p.Line))
	case p.Line > 0:
		parts = append(parts, fmt.Sprintf("line %d", p.Line))
	case p.File != "":
		parts = append(parts, p.File)
	}
	if p.Field != "" {
		parts = append(parts, p.Field)
	}
	return strings.Join(append(parts, p.Cause), ": ")
}

// A List collects problems so that all are reported at once.
type List []Problem

// Add appends a problem with a field. With no fix, the cause's indented lines are taken for it.
func (l *List) Add(field, cause, fix string) {
	if fix == "" {
		cause, fix, _ = strings.Cut(cause, "\n  ")
	}
	*l = append(*l, Problem{Field: field, Cause: cause, Fix: fix})
}

// Err returns the list as an error, or nil if it is empty.
func (l List) Err() error {
	if len(l) == 0 {
		return nil
	}
	return l
}

func (l List) Error() string {
	lines := make([]string, len(l))
	for i, p := range l {
		lines[i] = p.Error()
	}
	return strings.Join(lines, "\n")
}

// OneLine folds an error's text for a condition or an event. Unfold undoes it.
func OneLine(err error) string {
	return strings.NewReplacer("\n  ", " -> ", "\n", " | ").Replace(err.Error())
}

// Unfold turns a condition's message back into lines for a terminal.
func Unfold(message string) string {
	return strings.NewReplacer(" -> ", "\n  ", " | ", "\n").Replace(message)
}
