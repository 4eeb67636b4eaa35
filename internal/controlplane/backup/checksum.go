package backup

import (
	"bufio"
	"bytes"
	"crypto/sha256"
	"errors"
	"hash"
	"io"
)

// ErrDamaged is for a stream that does not end in its own checksum.
var ErrDamaged = errors.New("it is cut short or altered: its checksum does not match\n  use another copy, or an earlier backup")

const chunk = 256 << 10

// summed reads a stream that ends in its own SHA-256, as archives and etcd's snapshots both do.
type summed struct {
	from *bufio.Reader
	sum  hash.Hash
	// keep has the checksum passed on too, once it is known to be right.
	keep, verified bool
}

// Checked passes such a stream on whole, or else fails before its end.
func Checked(from io.Reader) io.Reader {
	return &summed{from: bufio.NewReaderSize(from, chunk), sum: sha256.New(), keep: true}
}

func (s *summed) Read(p []byte) (int, error) {
	if s.verified && s.keep {
		return s.from.Read(p)
	}
	if s.verified {
		return 0, io.EOF
	}
	ahead, err := s.from.Peek(max(s.from.Buffered(), sha256.Size+1))
	switch {
	case len(ahead) > sha256.Size:
		n := copy(p, ahead[:len(ahead)-sha256.Size])
		s.sum.Write(p[:n])
		return s.from.Discard(n)
	case !errors.Is(err, io.EOF):
		return 0, err
	case !bytes.Equal(ahead, s.sum.Sum(nil)):
		return 0, ErrDamaged
	}
	s.verified = true
	return s.Read(p)
}
