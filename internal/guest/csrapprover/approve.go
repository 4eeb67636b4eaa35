package csrapprover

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
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/hangar-project/hangar/internal/lib/problem"
)

const (
	clientSigner  = certificatesv1.KubeAPIServerClientKubeletSignerName
	servingSigner = certificatesv1.KubeletServingSignerName
)

// answer approves or denies the request of one of Hangar's own machines. Any other is left to whoever let that in.
func (p *pass) answer(ctx context.Context, csr *certificatesv1.CertificateSigningRequest) error {
	if len(csr.Status.Conditions) > 0 || csr.Spec.SignerName != clientSigner && csr.Spec.SignerName != servingSigner {
		return nil
	}
	tokenID, byToken := strings.CutPrefix(csr.Spec.Username, bootstrapapi.BootstrapUserPrefix)
	node, byNode := strings.CutPrefix(csr.Spec.Username, nodePrefix)
	switch {
	case byToken && slices.Contains(csr.Spec.Groups, BootstrapGroup):
		return p.answerArrival(ctx, csr, bootstraputil.BootstrapTokenSecretName(tokenID))
	case byNode && slices.Contains(csr.Spec.Groups, nodesGroup) && p.claims[node] != nil:
		denial, err := p.validateNode(ctx, csr, node)
		if err != nil {
			return err
		}
		return p.decide(ctx, csr, denial)
	}
	return nil
}

// decide approves a request, unless there is a denial.
func (p *pass) decide(ctx context.Context, csr *certificatesv1.CertificateSigningRequest, denial string) error {
	decision := certificatesv1.CertificateSigningRequestCondition{
		Type:    certificatesv1.CertificateApproved,
		Status:  corev1.ConditionTrue,
		Reason:  "HangarApproved",
		Message: "the name and addresses are this node's own",
	}
	if denial != "" {
		decision.Type = certificatesv1.CertificateDenied
		decision.Reason = "HangarDenied"
		decision.Message = problem.OneLine(errors.New(denial))
	}
	csr = csr.DeepCopy()
	csr.Status.Conditions = append(csr.Status.Conditions, decision)
	requests := p.API.CertificatesV1().CertificateSigningRequests()
	if _, err := requests.UpdateApproval(ctx, csr.Name, csr, metav1.UpdateOptions{}); err != nil {
		return err
	}
	log.FromContext(ctx).Info("answered a certificate signing request",
		"name", csr.Name, "decision", decision.Type, "reason", decision.Message)
	return nil
}

// answerArrival answers a machine that has only its bootstrap token.
func (p *pass) answerArrival(ctx context.Context, csr *certificatesv1.CertificateSigningRequest, tokenName string) error {
	token, err := p.secrets().Get(ctx, tokenName, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return p.decide(ctx, csr, "its credential is used up or has expired")
	}
	if err != nil {
		return err
	}
	pool, known := p.pools[token.Annotations[poolKey]]
	if !known || pool.Closed {
		return nil // until its pool has been reconciled, or its token deleted
	}
	denial, err := p.admit(ctx, csr, token, pool)
	if err != nil {
		return err
	}
	if denial != "" {
		token.Annotations[denialKey] = denial
		if _, err := p.secrets().Update(ctx, token, metav1.UpdateOptions{}); err != nil {
			return err
		}
	}
	return p.decide(ctx, csr, denial)
}

// admit binds a token to the name that it asks for, or says why not.
func (p *pass) admit(
	ctx context.Context, csr *certificatesv1.CertificateSigningRequest, token *corev1.Secret, pool Pool,
) (denial string, err error) {
	r, denial := readRequest(csr.Spec)
	if denial != "" {
		return denial, nil
	}
	if csr.Spec.SignerName == servingSigner {
		return "only a node that has joined gets a serving certificate", nil
	}
	if denial := p.reserved.CheckName(r.node); denial != "" {
		return denial, nil
	}
	if denial, err := pool.Machines.verify(r, p.now.Sub(csr.CreationTimestamp.Time)); denial != "" || err != nil {
		return denial, err
	}
	return p.bind(ctx, token, r.node, pool.Machines != nil)
}

// validateNode checks a request that was made with a node's present certificate.
func (p *pass) validateNode(
	ctx context.Context, csr *certificatesv1.CertificateSigningRequest, node string,
) (denial string, err error) {
	if p.isRevoked(csr, node) {
		return "its certificate is that of a node which has been deleted", nil
	}
	r, denial := readRequest(csr.Spec)
	if denial == "" && r.node != node {
		denial = fmt.Sprintf("the node %s asks for the name %.200s", node, r.node)
	}
	if r.node != node || csr.Spec.SignerName != servingSigner {
		return denial, nil
	}
	// The informer may lack the addresses that were bound a moment ago.
	claims, err := p.configMaps().List(ctx, metav1.ListOptions{LabelSelector: recordLabel})
	if err != nil {
		return "", err
	}
	i := slices.IndexFunc(claims.Items, func(c corev1.ConfigMap) bool { return c.Name == claimName(node) })
	if i < 0 {
		return "the node has been deleted", nil
	}
	claim := &claims.Items[i]
	if denial == "" {
		denial, err = p.validateAddresses(csr, r, claim, claims.Items)
		if err != nil {
			return "", err
		}
	}
	return denial, p.recordServing(ctx, claim, r, denial)
}

func (p *pass) validateAddresses(
	csr *certificatesv1.CertificateSigningRequest, r request, claim *corev1.ConfigMap, claims []corev1.ConfigMap,
) (denial string, err error) {
	pool, known := p.pools[claim.Annotations[poolKey]]
	if !known && claim.Annotations[byPlatformKey] != "" {
		return "", ErrPending // until its pool has been reconciled
	}
	if pool.Machines == nil {
		return cmp.Or(checkAliases(r, p.reserved, nil), checkAddresses(r, p.reserved, claims)), nil
	}
	if denial, err := pool.Machines.verify(r, p.now.Sub(csr.CreationTimestamp.Time)); denial != "" || err != nil {
		return denial, err
	}
	// The platform outweighs the claims, where a machine that is gone may still have the address.
	return cmp.Or(checkAliases(r, p.reserved, pool.Machines.ByName[r.node].Addresses), checkAddresses(r, p.reserved, nil)), nil
}

// recordServing keeps in a node's claim what became of its request, and the addresses of the first that was approved.
func (p *pass) recordServing(ctx context.Context, claim *corev1.ConfigMap, r request, denial string) error {
	changed := claim.DeepCopy()
	changed.Annotations[denialKey] = denial
	if denial == "" && claim.Annotations[addressesKey] == "" {
		changed.Annotations[addressesKey] = strings.Join(r.addresses, " ")
	}
	if maps.Equal(changed.Annotations, claim.Annotations) {
		return nil
	}
	_, err := p.configMaps().Update(ctx, changed, metav1.UpdateOptions{})
	return err
}
