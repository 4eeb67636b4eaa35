package system

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/nodepool/ignition"

	. "github.com/hangar-project/hangar/test/framework"
)

// Pool fetches a NodePool.
func (h *Hangar) Pool(t testing.TB, namespace, name string) *v1beta1.NodePool {
	t.Helper()
	pool := &v1beta1.NodePool{}
	Check(t, h.Client(t).Get(t.Context(), client.ObjectKey{Namespace: namespace, Name: name}, pool))
	return pool
}

// AwaitCluster is AwaitCondition for a HostedCluster.
func (h *Hangar) AwaitCluster(t testing.TB, namespace, name, kind string, status metav1.ConditionStatus, words ...string) {
	t.Helper()
	AwaitCondition(t, func() (int64, []metav1.Condition) {
		hc := h.Cluster(t, namespace, name)
		return hc.Generation, hc.Status.Conditions
	}, kind, status, words...)
}

// AwaitPool is AwaitCondition for a NodePool.
func (h *Hangar) AwaitPool(t testing.TB, namespace, name, kind string, status metav1.ConditionStatus, words ...string) {
	t.Helper()
	AwaitCondition(t, func() (int64, []metav1.Condition) {
		pool := h.Pool(t, namespace, name)
		return pool.Generation, pool.Status.Conditions
	}, kind, status, words...)
}

// AwaitCondition waits until a condition about an object's present spec has a status, and a message with some words.
func AwaitCondition(t testing.TB, get func() (generation int64, _ []metav1.Condition), kind string, status metav1.ConditionStatus, words ...string) metav1.Condition {
	t.Helper()
	var found *metav1.Condition
	Eventually(t, func() error {
		generation, conditions := get()
		found = meta.FindStatusCondition(conditions, kind)
		matches := found != nil && found.Status == status && found.ObservedGeneration == generation
		for _, word := range words {
			matches = matches && strings.Contains(found.Message, word)
		}
		if !matches {
			return fmt.Errorf("want %s=%s with %q, have %+v", kind, status, words, found)
		}
		return nil
	})
	return *found
}

// FetchPayload follows user data as Ignition would, after change, which may be nil, has had its way.
func FetchPayload(t testing.TB, userData string, change func(*http.Request, *tls.Config)) (status int, body string) {
	t.Helper()
	header := Must(ignition.Parse([]byte(userData)))(t).Ignition
	request, config := Must(http.NewRequestWithContext(t.Context(), http.MethodGet, *header.Config.Merge[0].Source, nil))(t), &tls.Config{RootCAs: x509.NewCertPool()}
	request.Header, request.Close = Must(header.Config.Merge[0].HTTPHeaders.Parse())(t), true
	if config.RootCAs.AppendCertsFromPEM(Must(ignition.Content(header.Security.TLS.CertificateAuthorities[0]))(t)); change != nil {
		change(request, config)
	}
	Eventually(t, func() error {
		response, err := (&http.Transport{TLSClientConfig: config}).RoundTrip(request)
		if err != nil {
			return err
		}
		defer response.Body.Close()
		if status, body = response.StatusCode, string(Must(io.ReadAll(response.Body))(t)); response.Header.Get("Retry-After") != "" {
			return errors.New(body)
		}
		return nil
	})
	return status, body
}

// IgnitionFile returns what a payload has for a path, or "".
func IgnitionFile(t testing.TB, payload, path string) string {
	t.Helper()
	for _, entry := range ignition.Entries(Must(ignition.Parse([]byte(payload)))(t)) {
		if entry.Path == path {
			return string(Must(ignition.Content(entry.Contents))(t))
		}
	}
	return ""
}
