package etcd

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"testing"

	"github.com/hangar-project/hangar/test/framework"
)

// serve runs a member until the test ends.
func serve(t *testing.T, endpoint string, flags ...string) {
	args := append([]string{
		"--data-dir=" + t.TempDir(),
		"--log-level=panic",
		"--health-address=127.0.0.1:0",
		"--listen-client-urls=" + endpoint,
		"--advertise-client-urls=" + endpoint,
		fmt.Sprint("--listen-peer-urls=http://127.0.0.1:", framework.FreePort(t)),
	}, flags...)
	ended := make(chan error)
	go func() { ended <- Run(t.Context(), args) }()
	t.Cleanup(func() { framework.Check(t, <-ended) })
}

// runMember is serve with client certificates.
func runMember(t *testing.T) Access {
	ca, pair := framework.Certificate(t, "client", "127.0.0.1")
	both := framework.WriteFile(t, "both.pem", pair.PEM())
	endpoint := fmt.Sprint("https://127.0.0.1:", framework.FreePort(t))
	serve(t, endpoint, "--client-cert-auth", "--trusted-ca-file="+framework.WriteFile(t, "ca.crt", ca), "--cert-file="+both, "--key-file="+both)
	return Access{Endpoint: endpoint, CA: ca, Client: pair}
}

// envtest, a baseline of the benchmarks, waits for this answer.
func TestAMemberWithoutTLSAnswersHTTP(t *testing.T) {
	endpoint := fmt.Sprint("http://127.0.0.1:", framework.FreePort(t))
	serve(t, endpoint)
	request := framework.Must(http.NewRequestWithContext(t.Context(), http.MethodGet, endpoint+"/health", nil))(t)
	framework.Eventually(t, func() error {
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			return err
		}
		defer response.Body.Close()
		if response.StatusCode != http.StatusOK {
			return errors.New(response.Status)
		}
		return nil
	})
}

// A user's own etcd is like this too, if it has --listen-client-http-urls.
func TestAMemberThatServesOnlyGRPCIsReached(t *testing.T) {
	access := runMember(t)
	if !framework.Must(access.Loaded(t.Context()))(t) {
		t.Error("it is taken for the receiver of a restore")
	}
	framework.Check(t, access.Reach(t.Context()))
	framework.Check(t, access.Snapshot(t.Context(), func(content io.Reader, _ int64) error {
		_, err := io.Copy(io.Discard, content)
		return err
	}))

	response, err := access.call(t.Context(), http.MethodGet, access.Endpoint+"/version", nil)
	framework.Check(t, err)
	defer response.Body.Close()
	if response.StatusCode != http.StatusUnsupportedMediaType {
		t.Errorf("got %s, so gRPC passes through net/http", response.Status)
	}

	stranger := access
	_, stranger.Client = framework.Certificate(t, "client", "127.0.0.1")
	if stranger.Reach(t.Context()) == nil {
		t.Error("another CA's certificate reaches it")
	}
}
