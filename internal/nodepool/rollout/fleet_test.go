package rollout

import (
	"cmp"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"

	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	certutil "k8s.io/client-go/util/cert"
	"pgregory.net/rapid"

	"github.com/hangar-project/hangar/internal/nodepool/ignition"
	. "github.com/hangar-project/hangar/test/framework"
)

func TestNoTurnTakesMoreThanMaxUnavailable(t *testing.T) {
	Property(t, func(r *rapid.T) {
		limit := rapid.IntRange(1, 4).Draw(r, "limit")
		var nodes []*corev1.Node
		var down, waiting int
		for i := range rapid.IntRange(0, 8).Draw(r, "nodes") {
			node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint(i), Annotations: map[string]string{
				ignition.CurrentAnnotation: rapid.SampledFrom([]string{"", "old", "new"}).Draw(r, "hash"), updateAnnotation: rapid.SampledFrom([]string{"", "", "{}"}).Draw(r, "update"),
			}}}
			if rapid.IntRange(0, 4).Draw(r, "health") > 0 {
				node.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}
			}
			if nodes = append(nodes, node); updating(node) || Unready(node) != "" {
				down++
			} else if node.Annotations[ignition.CurrentAnnotation] == "old" {
				waiting++
			}
		}
		pool, taken := Pool{Hash: "new", Roll: true, MaxUnavailable: intstr.FromInt(limit)}, 0
		for _, name := range whoseTurn(pool, nodes) {
			node := nodes[Must(strconv.Atoi(name))(t)]
			if updating(node) || node.Annotations[ignition.CurrentAnnotation] != "old" {
				r.Fatalf("%s needs no turn", name)
			} else if Unready(node) == "" {
				taken++
			}
		}
		if want := min(waiting, max(limit-down, 0)); taken != want {
			r.Fatalf("%d Ready nodes are taken, want %d", taken, want)
		}
		if pool.Roll = false; len(whoseTurn(pool, nodes)) > 0 {
			r.Fatal("a pool that is not to roll does")
		}
	})
}

func TestMarksFollowThePoolAndLeaveOthersAlone(t *testing.T) {
	Property(t, func(r *rapid.T) {
		theirs := corev1.Taint{Key: "theirs", Effect: corev1.TaintEffectNoSchedule}
		node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{"theirs": "x"}}, Spec: corev1.NodeSpec{Taints: []corev1.Taint{theirs}}}
		for range 3 {
			word := rapid.SampledFrom([]string{"a", "b", "c"})
			pool := Pool{Labels: rapid.MapOf(word, word).Draw(r, "labels")}
			for _, key := range slices.Sorted(maps.Keys(pool.Labels)) {
				pool.Taints = append(pool.Taints, corev1.Taint{Key: key, Value: pool.Labels[key], Effect: corev1.TaintEffectNoSchedule})
			}
			mark(node, pool)
			again := node.DeepCopy()
			mark(again, pool)
			want := maps.Clone(pool.Labels)
			want["theirs"] = "x"
			taints := slices.SortedFunc(slices.Values(node.Spec.Taints), func(a, b corev1.Taint) int { return cmp.Compare(a.Key, b.Key) })
			if !maps.Equal(node.Labels, want) || !slices.Equal(taints, append(pool.Taints, theirs)) || !reflect.DeepEqual(node, again) {
				r.Fatalf("%+v, then %+v", node, again)
			}
		}
	})
}

func TestOnlyAKubeletsOwnRequestIsRead(t *testing.T) {
	key := Must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))(t)
	for want, spoil := range map[string]func(*x509.CertificateRequest, *certificatesv1.CertificateSigningRequestSpec){
		"": func(*x509.CertificateRequest, *certificatesv1.CertificateSigningRequestSpec) {},
		"not a node's": func(r *x509.CertificateRequest, _ *certificatesv1.CertificateSigningRequestSpec) {
			r.Subject.Organization = append(r.Subject.Organization, "system:masters")
		},
		"an identity": func(r *x509.CertificateRequest, _ *certificatesv1.CertificateSigningRequestSpec) {
			r.Subject.CommonName = "admin"
		},
		"names": func(r *x509.CertificateRequest, _ *certificatesv1.CertificateSigningRequestSpec) {
			r.DNSNames = []string{"a"}
		},
		"uses": func(_ *x509.CertificateRequest, s *certificatesv1.CertificateSigningRequestSpec) {
			s.Usages = append(s.Usages, certificatesv1.UsageCertSign)
		},
	} {
		template := &x509.CertificateRequest{Subject: pkix.Name{CommonName: nodePrefix + "a", Organization: []string{nodesGroup}}}
		spec := certificatesv1.CertificateSigningRequestSpec{SignerName: certificatesv1.KubeAPIServerClientKubeletSignerName, Usages: []certificatesv1.KeyUsage{certificatesv1.UsageClientAuth}}
		spoil(template, &spec)
		spec.Request = Must(certutil.MakeCSRFromTemplate(key, template))(t)
		if _, refusal := readRequest(spec); !strings.Contains(refusal, want) || want == "" && refusal != "" {
			t.Errorf("want %q, have %q", want, refusal)
		}
		// The API server stops this one first, where it has NodeRestriction.
		if refusal, _ := new(pass).judgeNode(t.Context(), &certificatesv1.CertificateSigningRequest{Spec: spec}, "b"); refusal == "" {
			t.Error("b may have a's certificate")
		}
	}
}
