package gateway

import (
	"bytes"
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"io"
	"net"
	"slices"
	"strings"
	"time"

	"github.com/hangar-project/hangar/internal/lib/splice"
)

// A hello is the start of what a client sends. Only raw is set unless that is a TLS ClientHello.
type hello struct {
	raw        []byte
	serverName string
	protocols  []string
}

// awaitHello returns once a client has sent a byte or, if that begins a TLS handshake, its ClientHello.
func awaitHello(ctx context.Context, client net.Conn) (hello, error) {
	const handshakeRecord = 22
	first := make([]byte, 1)
	_ = client.SetReadDeadline(time.Now().Add(holdLimit))
	if _, err := io.ReadFull(client, first); err != nil {
		return hello{}, err
	}
	_ = client.SetReadDeadline(time.Time{})
	if first[0] != handshakeRecord {
		return hello{raw: first}, nil
	}
	return readHello(ctx, client, first), ctx.Err()
}

// readHello has crypto/tls read a ClientHello and answer nothing. read is what was taken from the client before.
func readHello(ctx context.Context, client net.Conn, read []byte) (found hello) {
	var raw bytes.Buffer
	conn := divertedConn{Conn: client, in: io.TeeReader(io.MultiReader(bytes.NewReader(read), client), &raw), out: io.Discard}
	_ = tls.Server(conn, &tls.Config{GetConfigForClient: func(info *tls.ClientHelloInfo) (*tls.Config, error) {
		found.serverName = info.ServerName
		found.protocols = info.SupportedProtos
		return nil, splice.ErrRefused
	}}).HandshakeContext(ctx)
	found.raw = raw.Bytes()
	return found
}

type divertedConn struct {
	net.Conn
	in  io.Reader
	out io.Writer
}

func (c divertedConn) Read(p []byte) (int, error)  { return c.in.Read(p) }
func (c divertedConn) Write(p []byte) (int, error) { return c.out.Write(p) }

const probePrefix = "hangar-probe/"

// ProbeProtocol is what a probe offers by ALPN. The gateway ends such a handshake itself, counts no client, and
// agrees to the protocol only on a route of that control plane.
func ProbeProtocol(id string) string { return probePrefix + id }

func (h hello) isProbe() bool {
	return slices.ContainsFunc(h.protocols, func(protocol string) bool { return strings.HasPrefix(protocol, probePrefix) })
}

// answerProbe presents a throwaway certificate, since TLS needs one and the answer is the protocol.
func answerProbe(ctx context.Context, client net.Conn, first hello, id string) error {
	public, private, err := ed25519.GenerateKey(nil)
	if err != nil {
		return err
	}
	certificate, err := x509.CreateCertificate(rand.Reader, &x509.Certificate{}, &x509.Certificate{}, public, private)
	if err != nil {
		return err
	}
	conn := divertedConn{Conn: client, in: io.MultiReader(bytes.NewReader(first.raw), client), out: client}
	return tls.Server(conn, &tls.Config{
		Certificates: []tls.Certificate{{Certificate: [][]byte{certificate}, PrivateKey: private}},
		NextProtos:   []string{ProbeProtocol(id)},
	}).HandshakeContext(ctx)
}
