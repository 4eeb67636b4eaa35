package openstack

import (
	"bufio"
	"bytes"
	"cmp"
	"compress/bzip2"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"io"
	"net/http"
	"net/url"
	"time"

	"github.com/ulikunitz/xz"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/platform"
)

// A disk is a boot image as it arrives and is unpacked. Reading it fails at the end unless it has its checksum.
type disk struct {
	io.Closer
	// format is Glance's word for it.
	format  string
	source  v1beta1.BootImage
	content *bufio.Reader
	// packed is what comes from the server, and sums are of that and of the content.
	packed *bufio.Reader
	sums   [2]hash.Hash
	stall  *time.Timer
}

const stallLimit = 2 * time.Minute

// shown leaves out what may be a credential.
func shown(address string) string {
	u, err := url.Parse(address)
	if err != nil {
		return "the URL"
	}
	return u.Scheme + "://" + u.Host + u.EscapedPath()
}

func (d *disk) fault(cause any, fix string) error {
	if err, ok := cause.(*url.Error); ok {
		cause = err.Err
	}
	return platform.Invalid(optionsField+"image", fmt.Sprint(shown(d.source.URL), ": ", cause), fix)
}

func download(ctx context.Context, source v1beta1.BootImage, trustBundle []byte) (_ *disk, err error) {
	const reach = "give a URL that the management side can read"
	ctx, cancel := context.WithCancelCause(ctx)
	d := &disk{
		source: source,
		sums:   [2]hash.Hash{sha256.New(), sha256.New()},
		stall:  time.AfterFunc(stallLimit, func() { cancel(errors.New("the server has stopped sending")) }),
	}
	roots, _ := x509.SystemCertPool()
	roots = cmp.Or(roots, x509.NewCertPool())
	roots.AppendCertsFromPEM(trustBundle)
	client := http.Client{
		Transport: &http.Transport{
			Proxy:              http.ProxyFromEnvironment,
			TLSClientConfig:    &tls.Config{RootCAs: roots},
			DisableCompression: true,
			DisableKeepAlives:  true,
		},
	}
	end := func() {
		d.stall.Stop()
		cancel(nil)
	}
	defer func() {
		if err != nil {
			end()
		}
	}()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, source.URL, nil)
	if err != nil {
		return nil, d.fault(err, reach)
	}
	response, err := client.Do(request) //nolint:bodyclose // ending the context does
	if err != nil {
		return nil, d.fault(err, reach)
	}
	if response.StatusCode != http.StatusOK {
		return nil, d.fault(response.Status, reach)
	}
	d.Closer = closing{response.Body, end}
	d.packed = bufio.NewReaderSize(io.TeeReader(response.Body, d.sums[0]), 1<<16)
	unpacked, err := unpack(d.packed)
	if err != nil {
		return nil, d.fault(err, "give a file that is whole")
	}
	d.content = bufio.NewReader(io.TeeReader(unpacked, d.sums[1]))
	// The checksum is known only at the end. Until then, this keeps any other page that the management side can read
	// from being sent to a cloud.
	switch start, _ := d.content.Peek(512); {
	case bytes.HasPrefix(start, []byte("QFI\xfb")):
		d.format = "qcow2"
	case len(start) == 512 && bytes.HasSuffix(start, []byte{0x55, 0xaa}):
		d.format = "raw"
	default:
		return nil, d.fault("it is neither qcow2 nor a raw disk with a partition table", "give the URL of the image itself")
	}
	return d, nil
}

func unpack(packed *bufio.Reader) (io.Reader, error) {
	switch start, _ := packed.Peek(6); {
	case bytes.HasPrefix(start, []byte{0x1f, 0x8b}):
		return gzip.NewReader(packed)
	case bytes.HasPrefix(start, []byte("\xfd7zXZ\x00")):
		return xz.NewReader(packed)
	case bytes.HasPrefix(start, []byte("BZh")):
		return bzip2.NewReader(packed), nil
	}
	return packed, nil
}

func (d *disk) Read(p []byte) (int, error) {
	// Only time spent waiting for the source counts, and not that for Glance.
	d.stall.Reset(stallLimit)
	defer d.stall.Stop()
	n, err := d.content.Read(p)
	if err == nil {
		return n, nil
	}
	if errors.Is(err, io.EOF) {
		_, err = io.Copy(io.Discard, d.packed)
	}
	if err != nil {
		return n, d.fault(err, "Hangar tries again")
	}
	packed := hex.EncodeToString(d.sums[0].Sum(nil))
	if packed != d.source.SHA256 && hex.EncodeToString(d.sums[1].Sum(nil)) != d.source.SHA256 {
		return n, d.fault("its SHA-256 is "+packed+", and not "+d.source.SHA256, "correct the URL or the checksum")
	}
	return n, io.EOF
}
