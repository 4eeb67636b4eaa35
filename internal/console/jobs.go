package console

import (
	"context"
	"io"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/hangar-project/hangar/internal/fleet"
)

// jobShown is how long a page tells of a command that has ended well. A failure stays ten times as long.
const jobShown = 30 * time.Second

// A job is a command that outlasts the request for it.
type job struct {
	// Command is as one would type it, and Said is its last line or its error.
	Command, Said string
	Tone          fleet.Tone

	subject string
	until   time.Time
}

type jobs struct {
	run func(out io.Writer, args []string) error

	mu  sync.Mutex
	all []*job
}

func newJobs(ctx context.Context, o Options) *jobs {
	return &jobs{run: func(out io.Writer, args []string) error { return o.Run(ctx, io.Discard, out, args...) }}
}

// A lineWriter is given each thing that a command says.
type lineWriter func(string)

func (w lineWriter) Write(line []byte) (int, error) {
	w(strings.TrimSpace(string(line)))
	return len(line), nil
}

// start runs a command, of which the page of its subject tells. The list of clusters is the subject "".
func (all *jobs) start(subject string, args []string) {
	j := &job{Command: "hangar " + strings.Join(args, " "), Said: "starting", Tone: fleet.Busy, subject: subject}
	locked := func(change func()) {
		all.mu.Lock()
		defer all.mu.Unlock()
		change()
	}
	locked(func() { all.all = append(all.all, j) })
	go func() {
		err := all.run(lineWriter(func(line string) { locked(func() { j.Said = line }) }), args)
		locked(func() {
			if j.Tone, j.until = fleet.Good, time.Now().Add(jobShown); err != nil {
				j.Tone, j.until, j.Said = fleet.Bad, time.Now().Add(10*jobShown), err.Error()
			}
		})
	}()
}

// of returns a subject's last few.
func (all *jobs) of(subject string) (found []job) {
	all.mu.Lock()
	defer all.mu.Unlock()
	all.all = slices.DeleteFunc(all.all, func(j *job) bool { return j.Tone != fleet.Busy && time.Now().After(j.until) })
	for _, j := range all.all {
		if j.subject == subject {
			found = append(found, *j)
		}
	}
	return found[max(len(found)-3, 0):]
}
