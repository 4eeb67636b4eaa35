package csrapprover

import (
	"context"
	"crypto/sha256"
	"crypto/x509"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/client-go/util/cert"
	bootstrapapi "k8s.io/cluster-bootstrap/token/api"
	bootstraputil "k8s.io/cluster-bootstrap/token/util"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// A registration says whether a kubelet may create the Node of some name. It is a ConfigMap in the guest's
// kube-system, which an admission policy reads. It is closed when the node has joined, and not when it is deleted, so
// that the API server refuses a deleted node while no operator runs. It lasts as long as the node's certificates.
type registration struct {
	node string
	// token names the bootstrap token of the machine that has the name now, if one does.
	token string
	open  bool
	// current has the IDs of that machine's certificates, and revoked those of earlier machines.
	current, revoked []string
	expires          time.Time
}

const (
	registrationLabel = "hangar.dev/node-registration"
	// maxCertificates bounds each list of IDs. The oldest go first.
	maxCertificates = 50
	// usualLifetime is that of a kubelet's certificate which Hangar has not seen.
	usualLifetime = 365 * 24 * time.Hour
)

func registrationName(node string) string { return claimName(node) + "-registration" }

func readRegistration(data map[string]string) registration {
	expires, _ := time.Parse(time.RFC3339, data["expires"]) // a malformed one has expired
	return registration{
		node:    data["node"],
		token:   data["token"],
		open:    data["open"] == "true",
		current: strings.Fields(data["current"]),
		revoked: strings.Fields(data["revoked"]),
		expires: expires,
	}
}

func (r registration) data() map[string]string {
	newest := func(ids []string) string { return strings.Join(ids[max(0, len(ids)-maxCertificates):], " ") }
	return map[string]string{
		"node":    r.node,
		"token":   r.token,
		"open":    fmt.Sprint(r.open),
		"current": newest(r.current),
		"revoked": newest(r.revoked),
		"expires": r.expires.UTC().Format(time.RFC3339),
	}
}

// credentialID is what the API server calls a client certificate, among its user's extras.
func credentialID(certificate *x509.Certificate) string {
	return fmt.Sprintf("X509SHA256=%x", sha256.Sum256(certificate.Raw))
}

// madeWith reports whether a request was made with one of some certificates.
func madeWith(csr *certificatesv1.CertificateSigningRequest, ids []string) bool {
	used := csr.Spec.Extra[user.CredentialIDKey]
	return slices.ContainsFunc(used, func(id string) bool { return slices.Contains(ids, id) })
}

// handTo revokes the certificates of the machine that had the name, unless that is the one with this token.
func (r *registration) handTo(token string) {
	if r.token != token {
		r.revoked = append(r.revoked, r.current...)
		r.token = token
		r.current = nil
	}
}

// addCertificate records a certificate, if it was issued to the machine that has the name.
func (r *registration) addCertificate(csr *certificatesv1.CertificateSigningRequest, issued *x509.Certificate) {
	tokenID, byToken := strings.CutPrefix(csr.Spec.Username, bootstrapapi.BootstrapUserPrefix)
	first := byToken && bootstraputil.BootstrapTokenSecretName(tokenID) == r.token
	renewed := csr.Spec.Username == nodePrefix+r.node && !madeWith(csr, r.revoked)
	id := credentialID(issued)
	if r.token == "" || !first && !renewed || slices.Contains(r.current, id) {
		return
	}
	// A cache that was behind may have had it revoked.
	r.revoked = slices.DeleteFunc(r.revoked, func(other string) bool { return other == id })
	r.current = append(r.current, id)
	if issued.NotAfter.After(r.expires) {
		r.expires = issued.NotAfter
	}
}

// syncRegistrations brings them in step with the claims, the Nodes and the certificates that were issued.
func (p *pass) syncRegistrations(ctx context.Context, requests []*certificatesv1.CertificateSigningRequest) {
	wanted := map[string]*registration{}
	for node, stored := range p.registrations {
		wanted[node] = new(readRegistration(stored.Data))
	}
	for node := range p.claims {
		if wanted[node] == nil {
			wanted[node] = &registration{node: node, expires: p.now.Add(usualLifetime)}
		}
	}
	for node, r := range wanted {
		if claim := p.claims[node]; claim != nil {
			r.handTo(claim.Annotations[tokenKey])
		} else if p.nodes[node] == nil {
			r.handTo("")
		}
		r.open = p.nodes[node] == nil && p.hasToken(r.token)
	}
	for _, csr := range requests {
		chain, err := cert.ParseCertsPEM(csr.Status.Certificate)
		if err != nil || csr.Spec.SignerName != clientSigner {
			continue
		}
		if r := wanted[strings.TrimPrefix(chain[0].Subject.CommonName, nodePrefix)]; r != nil {
			r.addCertificate(csr, chain[0])
		}
	}
	for node, r := range wanted {
		p.collect(p.storeRegistration(ctx, p.registrations[node], *r))
	}
}

func (p *pass) storeRegistration(ctx context.Context, stored *corev1.ConfigMap, r registration) (err error) {
	data := r.data()
	switch {
	case stored == nil:
		meta := metav1.ObjectMeta{Name: registrationName(r.node), Labels: map[string]string{registrationLabel: "true"}}
		_, err = p.configMaps().Create(ctx, &corev1.ConfigMap{ObjectMeta: meta, Data: data}, metav1.CreateOptions{})
	case r.token == "" && p.now.After(r.expires):
		err = p.configMaps().Delete(ctx, stored.Name, *metav1.NewRVDeletionPrecondition(stored.ResourceVersion))
	case !maps.Equal(data, stored.Data):
		stored = stored.DeepCopy()
		stored.Data = data
		_, err = p.configMaps().Update(ctx, stored, metav1.UpdateOptions{})
	}
	return err
}

// isRevoked reports whether a node's request was made with the certificate of an earlier machine of its name.
func (p *pass) isRevoked(csr *certificatesv1.CertificateSigningRequest, node string) bool {
	stored := p.registrations[node]
	return stored != nil && madeWith(csr, readRegistration(stored.Data).revoked)
}

// Revoked reports whether a certificate is that of an earlier machine of a node's name.
func (r Records) Revoked(ctx context.Context, node string, certificate *x509.Certificate) (bool, error) {
	stored, err := r.configMaps().Get(ctx, registrationName(node), metav1.GetOptions{})
	if err != nil {
		return false, client.IgnoreNotFound(err)
	}
	return slices.Contains(readRegistration(stored.Data).revoked, credentialID(certificate)), nil
}
