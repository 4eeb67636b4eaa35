package rollout

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	bootstrapapi "k8s.io/cluster-bootstrap/token/api"
	bootstraputil "k8s.io/cluster-bootstrap/token/util"

	"github.com/hangar-project/hangar/internal/lib/problem"
)

// approve answers the requests of Hangar's own machines. Those of any other are left to whoever let that in.
func (p *pass) approve(ctx context.Context, csr *certificatesv1.CertificateSigningRequest) error {
	signer := csr.Spec.SignerName
	if len(csr.Status.Conditions) > 0 || signer != certificatesv1.KubeAPIServerClientKubeletSignerName && signer != certificatesv1.KubeletServingSignerName {
		return nil
	}
	var ours bool
	var refusal string
	var err error
	if id, ok := strings.CutPrefix(csr.Spec.Username, bootstrapapi.BootstrapUserPrefix); ok && slices.Contains(csr.Spec.Groups, BootstrapGroup) {
		ours, refusal, err = p.judgeArrival(ctx, csr, bootstraputil.BootstrapTokenSecretName(id))
	} else if node, ok := strings.CutPrefix(csr.Spec.Username, nodePrefix); ok && slices.Contains(csr.Spec.Groups, nodesGroup) && p.claims[node] != nil {
		ours = true
		refusal, err = p.judgeNode(ctx, csr, node)
	}
	if err != nil || !ours {
		return err
	}
	verdict := certificatesv1.CertificateSigningRequestCondition{Type: certificatesv1.CertificateApproved, Status: corev1.ConditionTrue, Reason: "HangarApproved", Message: "the name and addresses are this node's own"}
	if refusal != "" {
		verdict.Type, verdict.Reason, verdict.Message = certificatesv1.CertificateDenied, "HangarDenied", problem.OneLine(errors.New(refusal))
	}
	csr = csr.DeepCopy()
	csr.Status.Conditions = append(csr.Status.Conditions, verdict)
	_, err = p.API.CertificatesV1().CertificateSigningRequests().UpdateApproval(ctx, csr.Name, csr, metav1.UpdateOptions{})
	return err
}

// judgeArrival judges the request of a machine that has only its bootstrap token.
func (p *pass) judgeArrival(ctx context.Context, csr *certificatesv1.CertificateSigningRequest, tokenName string) (ours bool, refusal string, err error) {
	token, err := p.Records.tokens().Get(ctx, tokenName, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return true, "its credential is used up or has expired", nil
	} else if err != nil {
		return false, "", err
	} else if pool, known := p.pools[token.Annotations[poolKey]]; !known || pool.Remove {
		return false, "", nil // until its pool has been reconciled
	}
	r, refusal := readRequest(csr.Spec)
	if refusal == "" && csr.Spec.SignerName == certificatesv1.KubeletServingSignerName {
		refusal = "only a node that has joined gets a serving certificate"
	}
	if refusal = cmp.Or(refusal, p.Reserved.CheckName(r.node)); refusal == "" {
		refusal, err = p.pools[token.Annotations[poolKey]].Machines.vouch(r, csr.CreationTimestamp.Time)
	}
	if refusal == "" && err == nil {
		refusal, err = p.bind(ctx, token, r.node, p.pools[token.Annotations[poolKey]].Machines != nil)
	}
	if refusal != "" {
		token.Annotations[refusalKey] = refusal
		_, err = p.Records.tokens().Update(ctx, token, metav1.UpdateOptions{})
	}
	return true, refusal, err
}

// judgeNode judges a request that rests on a node's present certificate.
func (p *pass) judgeNode(ctx context.Context, csr *certificatesv1.CertificateSigningRequest, node string) (refusal string, err error) {
	r, refusal := readRequest(csr.Spec)
	if p.isRevoked(csr, node) {
		return "its certificate is that of a node which has been deleted", nil
	} else if r.node != node {
		return cmp.Or(refusal, fmt.Sprintf("the node %s asks for the name %.200s", node, r.node)), nil
	} else if csr.Spec.SignerName != certificatesv1.KubeletServingSignerName {
		return refusal, nil
	}
	// The cache may lack the addresses that were bound a moment ago.
	claims, err := p.Records.claims().List(ctx, metav1.ListOptions{LabelSelector: recordLabel})
	if err != nil {
		return "", err
	}
	i := slices.IndexFunc(claims.Items, func(c corev1.ConfigMap) bool { return c.Name == claimName(node) })
	if i < 0 {
		return "the node has been deleted", nil
	}
	claim := claims.Items[i].DeepCopy()
	pool, known := p.pools[claim.Annotations[poolKey]]
	if !known && claim.Annotations[vouchedKey] != "" {
		return "", errNotYet // until its pool has been reconciled
	} else if pool.Machines != nil && refusal == "" {
		// The platform's word outweighs the records, where a machine that is gone may still have the address.
		if refusal, err = pool.Machines.vouch(r, csr.CreationTimestamp.Time); err != nil {
			return "", err
		}
		refusal = cmp.Or(refusal, checkAddresses(r, p.Reserved, nil))
	} else {
		refusal = cmp.Or(refusal, checkAddresses(r, p.Reserved, claims.Items))
	}
	if refusal == "" && claim.Annotations[addressesKey] == "" {
		claim.Annotations[addressesKey] = strings.Join(r.addresses, " ")
	}
	if claim.Annotations[refusalKey] = refusal; !maps.Equal(claim.Annotations, claims.Items[i].Annotations) {
		_, err = p.Records.claims().Update(ctx, claim, metav1.UpdateOptions{})
	}
	return refusal, err
}
