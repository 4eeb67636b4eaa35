package cli

import (
	"io"
	"os"
	"strings"

	"charm.land/lipgloss/v2"
	"golang.org/x/term"
)

// terminalWidth is 0 for anything but a terminal that can redraw a line.
func terminalWidth(w io.Writer) int {
	if f, ok := w.(*os.File); ok && os.Getenv("TERM") != "dumb" {
		if width, _, err := term.GetSize(int(f.Fd())); err == nil {
			return width
		}
	}
	return 0
}

// A palette colours text, on a terminal only.
type palette bool

func paint(w io.Writer) palette { return terminalWidth(w) > 0 && os.Getenv("NO_COLOR") == "" }

func (p palette) with(style lipgloss.Style, text string) string {
	if !p {
		return text
	}
	return style.Render(text)
}

func (p palette) good(s string) string {
	return p.with(lipgloss.NewStyle().Foreground(lipgloss.Green), s)
}
func (p palette) bad(s string) string { return p.with(lipgloss.NewStyle().Foreground(lipgloss.Red), s) }
func (p palette) busy(s string) string {
	return p.with(lipgloss.NewStyle().Foreground(lipgloss.Yellow), s)
}
func (p palette) bold(s string) string { return p.with(lipgloss.NewStyle().Bold(true), s) }

// shellQuote makes text safe in a line that the user will paste into a shell.
func shellQuote(text string) string {
	const plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-./:@"
	if text != "" && strings.Trim(text, plain) == "" {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}
