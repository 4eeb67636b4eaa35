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

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"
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
	} else if len(data) > MaxSize {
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

// Text decodes UTF-8, UTF-16 or UTF-32, drops a byte-order mark, and makes every line end in a plain
// newline. It does not guess at other encodings.
func Text(data []byte) ([]byte, error) {
	if wide := wideEncoding(data); wide != nil {
		var err error
		if data, err = wide.NewDecoder().Bytes(data); err != nil || bytes.ContainsRune(data, utf8.RuneError) {
			return nil, errors.New("damaged UTF-16 or UTF-32\n  save the file as UTF-8")
		}
	}
	// Files that were joined with cat have a mark at the start of each part.
	data = bytes.TrimPrefix(data, []byte("\ufeff"))
	data = bytes.ReplaceAll(bytes.ReplaceAll(data, []byte("\r\n"), []byte("\n")), []byte("\r"), []byte("\n"))
	data = bytes.ReplaceAll(data, []byte("\n\ufeff"), []byte("\n"))
	number := 0
	for line := range bytes.Lines(data) {
		if number++; !utf8.Valid(line) || bytes.IndexByte(line, 0) >= 0 {
			return nil, fmt.Errorf("line %d is not UTF-8 text\n  save the file as UTF-8", number)
		}
	}
	return data, nil
}

// wideEncoding goes by the byte-order mark or, as YAML does, by the zeros around a first ASCII character.
func wideEncoding(data []byte) encoding.Encoding {
	starts := func(prefix string) bool { return bytes.HasPrefix(data, []byte(prefix)) }
	switch {
	case len(data) < 4:
		return nil
	case starts("\x00\x00\xfe\xff"), starts("\x00\x00\x00"):
		return utf32.UTF32(utf32.BigEndian, utf32.IgnoreBOM)
	case starts("\xff\xfe\x00\x00"), string(data[1:4]) == "\x00\x00\x00":
		return utf32.UTF32(utf32.LittleEndian, utf32.IgnoreBOM)
	case starts("\xfe\xff"), data[0] == 0:
		return unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM)
	case starts("\xff\xfe"), data[1] == 0:
		return unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM)
	}
	return nil
}
