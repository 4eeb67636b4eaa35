package catalog

import (
	"bytes"
	"compress/gzip"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
)

// MaxUnpacked bounds a packed catalog once it is unpacked, since a tenant can write one.
const MaxUnpacked = 256 << 20

// Pack returns the catalog as gzipped JSON documents. The same catalog gives the same bytes.
func (c *Catalog) Pack() ([]byte, error) {
	var packed bytes.Buffer
	zip := gzip.NewWriter(&packed)
	encoder := json.NewEncoder(zip)
	encoder.SetEscapeHTML(false)
	for document := range c.Documents() {
		if err := encoder.Encode(document); err != nil {
			return nil, err
		}
	}
	if err := zip.Close(); err != nil {
		return nil, err
	}
	if size := UnpackedSize(packed.Bytes()); size > MaxUnpacked {
		return nil, fmt.Errorf("the package and all that it may depend on take %d MiB, over the limit of %d\n"+
			"  use an index with fewer packages", size>>20, MaxUnpacked>>20)
	}
	return packed.Bytes(), nil
}

// UnpackedSize is the size that a packed catalog states, and to which Unpack holds it.
func UnpackedSize(packed []byte) int64 {
	if len(packed) < 4 {
		return 0
	}
	return int64(binary.LittleEndian.Uint32(packed[len(packed)-4:]))
}

// Unpack is the inverse of Pack.
func Unpack(packed []byte) (*Catalog, error) {
	zip, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		return nil, err
	}
	c := New()
	for documents := json.NewDecoder(io.LimitReader(zip, min(UnpackedSize(packed), MaxUnpacked))); ; {
		var document json.RawMessage
		if err := documents.Decode(&document); errors.Is(err, io.EOF) {
			return c, c.Validate()
		} else if err != nil {
			return nil, err
		} else if err := c.addDocument(document); err != nil {
			return nil, err
		}
	}
}
