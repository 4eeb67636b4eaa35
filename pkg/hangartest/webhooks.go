package hangartest

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/client-go/util/cert"
)

// A WebhookServer is where the cluster calls the test. Its fields are those of controller-runtime's webhook.Options.
type WebhookServer struct {
	Host string
	Port int
	// CertDir has tls.crt and tls.key.
	CertDir string

	certificate []byte
}

func (s *WebhookServer) prepare(ctx context.Context) (err error) {
	s.Host = "127.0.0.1"
	free, err := new(net.ListenConfig).Listen(ctx, "tcp", s.Host+":0")
	if err != nil {
		return err
	}
	defer free.Close()
	s.Port = free.Addr().(*net.TCPAddr).Port
	var key []byte
	if s.certificate, key, err = cert.GenerateSelfSignedCertKey(s.Host, nil, nil); err != nil {
		return err
	}
	if s.CertDir, err = os.MkdirTemp("", "hangartest-"); err != nil {
		return err
	}
	return errors.Join(
		os.WriteFile(filepath.Join(s.CertDir, "tls.crt"), s.certificate, 0o600),
		os.WriteFile(filepath.Join(s.CertDir, "tls.key"), key, 0o600),
	)
}

func (s WebhookServer) clientConfig(path *string) *admissionv1.WebhookClientConfig {
	url := fmt.Sprintf("https://%s:%d/", s.Host, s.Port)
	if path != nil {
		url += strings.TrimPrefix(*path, "/")
	}
	return &admissionv1.WebhookClientConfig{URL: &url, CABundle: s.certificate}
}
