package e2e

import (
	"crypto/tls"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	. "github.com/hangar-project/hangar/test/framework"
	. "github.com/hangar-project/hangar/test/system"
)

type credential struct {
	token string
	// pem holds a certificate and its key.
	pem []byte
}

const handshakeRefused = -1

// request returns the status of a GET. It offers its certificate whether or not the server asks for that CA.
func request(t *testing.T, url string, c credential) int {
	t.Helper()
	config := &tls.Config{InsecureSkipVerify: true}
	if c.pem != nil {
		certificate := Must(tls.X509KeyPair(c.pem, c.pem))(t)
		config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &certificate, nil }
	}
	r := Must(http.NewRequestWithContext(t.Context(), http.MethodGet, url, nil))(t)
	if c.token != "" {
		r.Header.Set("Authorization", "Bearer "+c.token)
	}
	transport := &http.Transport{TLSClientConfig: config, DisableKeepAlives: true, ForceAttemptHTTP2: true}
	caller := http.Client{Timeout: time.Minute, Transport: transport}
	response, err := caller.Do(r)
	if err != nil {
		if !listens(t, r.URL.Host) {
			t.Fatal(err)
		}
		return handshakeRefused
	}
	defer response.Body.Close()
	return response.StatusCode
}

// A side is one control plane's doors and all its keys.
type side struct {
	api, etcd   string
	credentials map[string]credential
}

func sideOf(t *testing.T, h *Hangar, id string, k Kubectl) side {
	t.Helper()
	config := k.Config(t)
	record := string(Must(os.ReadFile(filepath.Join(h.Home.Workloads(), id+".json")))(t))
	s := side{api: config.Host, etcd: regexp.MustCompile(`--etcd-servers=([^"]+)`).FindStringSubmatch(record)[1]}
	k.OK(t, "create", "serviceaccount", "visitor")
	s.credentials = map[string]credential{
		"admin": {pem: slices.Concat(config.CertData, config.KeyData)},
		"token": {token: strings.TrimSpace(k.OK(t, "create", "token", "visitor"))},
	}
	for _, path := range Must(filepath.Glob(filepath.Join(h.Home.Plane(id), "*/files/*.pem")))(t) {
		s.credentials[strings.TrimPrefix(path, h.Home.Plane(id))] = credential{pem: Must(os.ReadFile(path))(t)}
	}
	return s
}

func TestClustersAreStrangersToEachOther(t *testing.T) {
	t.Parallel()
	h := shared(t)
	// HyperShift would give the first two one namespace, and the third one that is too long.
	clusters := []cluster{declareIn(t, h, "a-b", "c"), declareIn(t, h, "a", "b-c"), declareIn(t, h, strings.Repeat("n", 63), strings.Repeat("c", 63))}
	for _, c := range clusters {
		c.apply(t, "")
	}
	sides := []side{sideOf(t, h, managementID(t, h), h.Management())}
	for _, c := range clusters {
		guest := c.settled(t)
		guest.OK(t, "create", "configmap", "only-once")
		sides = append(sides, sideOf(t, h, c.id(t), guest))
	}
	merged := Kubectl{Kubeconfig: WriteFile(t, "all", h.OK(t, "create", "kubeconfig"))}
	if contexts := merged.OK(t, "config", "get-contexts", "-o=name"); strings.Count(contexts, "a-b-c") != 2 {
		t.Errorf("a-b/c and a/b-c do not have a context each:\n%s", contexts)
	}

	const etcdClient = "/kube-apiserver/files/etcd-client.pem"
	for i, owner := range sides {
		for j, other := range sides {
			for name, c := range owner.credentials {
				api, etcd := request(t, other.api+"/api", c), request(t, other.etcd+"/version", c)
				switch {
				case i != j && (api != http.StatusUnauthorized || etcd != handshakeRefused):
					t.Errorf("%s of side %d got %d from the API of side %d, and %d from its etcd", name, i, api, j, etcd)
				case i == j && (name == "admin" || name == "token") && api != http.StatusOK:
					t.Errorf("%s of side %d got %d from its own API", name, i, api)
				case i == j && (name == etcdClient) != (etcd != handshakeRefused):
					t.Errorf("%s of side %d got %d from its own etcd", name, i, etcd)
				}
			}
		}
	}

	for _, address := range append(listeners(t, h, clusters[0].id(t)), listeners(t, h, managementID(t, h))...) {
		for _, url := range []string{"https://%s/metrics", "http://%s/metrics", "https://%s/configz", "https://%s/api/v1/namespaces", "http://%s/debug/pprof/"} {
			if url = fmt.Sprintf(url, address); request(t, url, credential{}) == http.StatusOK {
				t.Errorf("%s answers without a credential", url)
			}
		}
	}
}
