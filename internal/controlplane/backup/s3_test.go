package backup_test

import (
	"bytes"
	"crypto/md5"
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	"k8s.io/client-go/util/cert"

	"github.com/hangar-project/hangar/internal/controlplane/backup"
	. "github.com/hangar-project/hangar/test/framework"
)

func TestEachPartHasTheChecksumThatObjectLockDemands(t *testing.T) {
	var parts atomic.Int32
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		sum := md5.Sum(body)
		switch {
		case r.Method != http.MethodPut:
			fmt.Fprint(w, "<Result><Bucket>locked</Bucket><UploadId>1</UploadId></Result>")
		case r.Header.Get("Content-MD5") != base64.StdEncoding.EncodeToString(sum[:]):
			w.WriteHeader(http.StatusBadRequest)
			fmt.Fprint(w, "<Error><Code>InvalidRequest</Code><Message>the part has no checksum</Message></Error>")
		default:
			parts.Add(1)
		}
	}))
	defer server.Close()
	place := Must(backup.Parse("s3://locked/a", backup.Access{
		backup.AccessKeyID:     []byte("id"),
		backup.SecretAccessKey: []byte("secret"),
		backup.Region:          []byte("here"),
		backup.Endpoint:        []byte(server.URL),
		backup.CABundle:        Must(cert.EncodeCertificates(server.Certificate()))(t),
	}))(t)
	Check(t, place.Put(t.Context(), func(w io.Writer) error {
		_, err := w.Write(bytes.Repeat([]byte("a"), 17<<20))
		return err
	}))
	if parts.Load() != 2 {
		t.Errorf("%d parts arrived", parts.Load())
	}
}
