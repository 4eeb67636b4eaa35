package backup

import (
	"bufio"
	"context"
	"io"

	"github.com/hangar-project/hangar/internal/lib/async"
)

// readAhead has another goroutine read a stream, one chunk ahead, so that the checksum and the decryption each get a
// processor. stop returns once that goroutine has left the stream.
func readAhead(from io.Reader) (_ io.Reader, stop func()) {
	reading, writing := io.Pipe()
	done := make(chan struct{})
	go func() {
		defer close(done)
		writing.CloseWithError(async.Recover(context.Background(), func() error {
			_, err := io.CopyBuffer(writing, from, make([]byte, chunk))
			return err
		}))
	}()
	// A pipe holds nothing, so the writer can go on only once its chunk is in this buffer.
	return bufio.NewReaderSize(reading, chunk), func() {
		_ = reading.Close()
		<-done
	}
}
