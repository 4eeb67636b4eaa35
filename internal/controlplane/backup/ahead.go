package backup

import (
	"bufio"
	"io"
)

// readAhead has another goroutine read a stream, one chunk ahead, so that the checksum and the decryption each get a
// processor. stop returns once that goroutine has left the stream.
func readAhead(from io.Reader) (_ io.Reader, stop func()) {
	reading, writing := io.Pipe()
	done := make(chan struct{})
	go func() {
		defer close(done)
		_, err := io.CopyBuffer(writing, from, make([]byte, chunk))
		writing.CloseWithError(err)
	}()
	// A pipe holds nothing, so the writer can go on only once its chunk is in this buffer.
	return bufio.NewReaderSize(reading, chunk), func() {
		_ = reading.Close()
		<-done
	}
}
