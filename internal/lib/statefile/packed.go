package statefile

import (
	"bytes"
	"compress/gzip"
	"errors"
	"io"
)

// Pack is Encode, compressed.
func Pack[T any](value T) ([]byte, error) {
	data, err := Encode(value)
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, writeErr := w.Write(data)
	err = errors.Join(err, writeErr, w.Close())
	return packed.Bytes(), err
}

// Unpack is the inverse of Pack.
func Unpack[T any](packed []byte) (value T, err error) {
	r, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		return value, err
	}
	data, err := io.ReadAll(r)
	if err != nil {
		return value, err
	}
	return Decode[T](data)
}
