package cli

import (
	"fmt"
	"io"
	"strings"
	"sync"
	"time"
)

// progress shows long work on stderr: one live line on a terminal, else a line for each step.
type progress struct {
	out   io.Writer
	began time.Time

	mu      sync.Mutex
	current string
	spinner *time.Timer
}

func newProgress(out io.Writer) *progress { return &progress{out: out, began: time.Now()} }

// step says what is being done now. A message that begins with "warning: " stays on the screen.
func (p *progress) step(message string) {
	if warning, ok := strings.CutPrefix(message, "warning: "); ok {
		p.warn("%s", warning)
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if message == p.current {
		return
	}
	p.current = message
	if terminalWidth(p.out) == 0 {
		fmt.Fprintln(p.out, message)
	} else if p.spinner == nil {
		p.spinner = time.AfterFunc(0, p.spin)
	}
}

func (p *progress) spin() {
	const frameTime = 100 * time.Millisecond
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.spinner == nil {
		return
	}
	frames := []rune("⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏")
	elapsed := time.Since(p.began)
	frame := string(frames[int(elapsed/frameTime)%len(frames)])
	line := fmt.Sprintf("%s (%.0fs)", p.current, elapsed.Seconds())
	fmt.Fprintf(p.out, "\r\x1b[K%s %.*s", paint(p.out).busy(frame), max(terminalWidth(p.out)-3, 1), line)
	p.spinner.Reset(frameTime)
}

// stop takes the live line away.
func (p *progress) stop() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.current = ""
	if p.spinner != nil {
		p.spinner.Stop()
		p.spinner = nil
		fmt.Fprint(p.out, "\r\x1b[K")
	}
}

// done leaves a line that stays.
func (p *progress) done(format string, args ...any) {
	p.stop()
	fmt.Fprintf(p.out, "%s %s (%.1fs)\n", paint(p.out).good("✓"), fmt.Sprintf(format, args...), time.Since(p.began).Seconds())
}

func (p *progress) warn(format string, args ...any) {
	p.stop()
	fmt.Fprintln(p.out, paint(p.out).busy("warning:"), fmt.Sprintf(format, args...))
}
