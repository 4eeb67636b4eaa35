package backup

import (
	"bufio"
	"context"
	"io"

	"github.com/hangar-project/hangar/internal/lib/async"
)

// pipe runs write in another goroutine, so that it and the reader each get a processor. The reader ends with write's
// error. After stop, all writes fail with errAbandoned; stop returns once write has.
func pipe(ctx context.Context, write func(io.Writer) error) (_ *bufio.Reader, stop func()) {
	reading, writing := io.Pipe()
	done := make(chan struct{})
	go func() {
		defer close(done)
		writing.CloseWithError(async.Recover(ctx, func() error { return write(writing) }))
	}()
	// A pipe holds nothing, so the writer can go on only once its chunk is in this buffer.
	return bufio.NewReaderSize(reading, chunk), func() {
		reading.CloseWithError(errAbandoned)
		<-done
	}
}
