// Package userfile reads files as people save them, within stated limits.
package userfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// MaxSize bounds one input file.
const MaxSize = 32 << 20

// Read returns a file's text as UTF-8 with plain newlines. Its errors leave the path to the caller.
func Read(path string) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, withoutPath(err)
	}
	defer f.Close()
	return ReadFrom(f)
}

// ReadFrom is Read for a stream.
func ReadFrom(r io.Reader) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(r, MaxSize+1))
	if err != nil {
		return nil, withoutPath(err)
	}
	if len(data) > MaxSize {
		return nil, errors.New("larger than the limit of 32 MiB for an input file")
	}
	return Text(data)
}

func withoutPath(err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return pathErr.Err
	}
	return err
}

// Text decodes UTF-8, or UTF-16 with a byte-order mark, and makes every line end in a plain newline.
func Text(data []byte) ([]byte, error) {
	data, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil {
		return nil, err
	}
	data = bytes.ReplaceAll(data, []byte("\r\n"), []byte("\n"))
	data = bytes.ReplaceAll(data, []byte("\r"), []byte("\n"))
	// Files that were joined with cat have a mark at the start of each part.
	data = bytes.ReplaceAll(data, []byte("\n\ufeff"), []byte("\n"))
	number := 0
	for line := range bytes.Lines(data) {
		number++
		if !utf8.Valid(line) || bytes.IndexByte(line, 0) >= 0 {
			return nil, fmt.Errorf("line %d is not UTF-8 text\n  save the file as UTF-8", number)
		}
	}
	return data, nil
}
