package bootstrap

import (
	"context"
	"crypto/x509"
	"encoding/base64"
	"net/http"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/distro"
	"github.com/hangar-project/hangar/internal/guest/csrapprover"
	"github.com/hangar-project/hangar/internal/nodepool/ignition"
)

// A request is one whose credential has been accepted.
type request struct {
	*Server
	plane   *Plane
	pool    *v1beta1.NodePool
	secrets *Secrets
	records csrapprover.Records
	// node is set if the credential was a node's certificate.
	node string
}

var errUnknownToken = &httpError{
	code: http.StatusNetworkAuthenticationRequired, text: "the token has expired, was revoked, or is another cluster's",
}

// authenticate finds the pool that a credential is for. Only the credential picks it.
func (s *Server) authenticate(r *http.Request) (*request, error) {
	ctx := r.Context()
	plane, err := s.planeOf(ctx)
	if err != nil {
		return nil, err
	}
	records, err := plane.Records(ctx, s.Supplies.Guests)
	if err != nil {
		return nil, err
	}
	v := &request{Server: s, plane: plane, records: records}
	if chains := r.TLS.VerifiedChains; len(chains) > 0 {
		return v, v.authenticateNode(ctx, chains[0][0])
	}
	return v, v.authenticateToken(ctx, r.Header.Get("Authorization"))
}

func (v *request) authenticateToken(ctx context.Context, header string) error {
	encoded, isBearer := strings.CutPrefix(header, "Bearer ")
	token, err := base64.StdEncoding.DecodeString(encoded)
	if !isBearer || err != nil {
		return &httpError{code: http.StatusUnauthorized, text: "the Authorization header is not Bearer and a token in base64"}
	}
	var holders corev1.SecretList
	if err := v.Client.List(ctx, &holders, client.MatchingFields{byToken: digest(token)}); err != nil {
		return err
	}
	for _, holder := range holders.Items {
		found, err := v.findPool(ctx, PoolOf(&holder))
		if err != nil {
			return err
		}
		if found && v.secrets.honours(digest(token), v.Supplies.Clock.Now()) {
			return nil
		}
	}
	return errUnknownToken
}

func (v *request) authenticateNode(ctx context.Context, certificate *x509.Certificate) error {
	stranger := &httpError{code: http.StatusForbidden, text: "the certificate is not that of a node of this cluster's pools"}
	node, isNode := strings.CutPrefix(certificate.Subject.CommonName, "system:node:")
	if !isNode || !slices.Contains(certificate.Subject.Organization, "system:nodes") {
		return stranger
	}
	revoked, err := v.records.Revoked(ctx, node, certificate)
	if err != nil {
		return err
	}
	if revoked {
		return stranger
	}
	pool, err := v.records.PoolOf(ctx, node)
	if err != nil {
		return err
	}
	found, err := v.findPool(ctx, client.ObjectKey{Namespace: v.plane.Owner.Namespace, Name: pool})
	if err != nil {
		return err
	}
	if !found {
		return stranger
	}
	v.node = node
	return nil
}

// findPool takes only a pool of this very cluster.
func (v *request) findPool(ctx context.Context, key client.ObjectKey) (found bool, err error) {
	v.pool = &v1beta1.NodePool{}
	if err := v.Client.Get(ctx, key, v.pool); err != nil {
		return false, client.IgnoreNotFound(err)
	}
	cluster := client.ObjectKey{Namespace: key.Namespace, Name: v.pool.Spec.ClusterName}
	if cluster != v.plane.Owner || v.pool.DeletionTimestamp != nil {
		return false, nil
	}
	v.secrets, err = SecretsOf(ctx, v.Client, v.pool, v.plane)
	return err == nil, err
}

// supply returns what the pool's machines are given, once that is at hand.
func (v *request) supply() (served Served, supply Supply, err error) {
	served, ok := v.secrets.Served()
	if !ok {
		return served, supply, notYet("the pool has no valid configuration yet")
	}
	outcome := v.Supplies.Get(v.plane, v.pool, served)
	what := "the kubelet"
	if distro.OfWorkers(served.Release).Traits().RendersWorkers {
		what = "the release's configuration"
	}
	if outcome.Err != nil {
		err = notYet("the management side cannot get " + what + "; the pool's condition ValidGeneratedPayload says why")
	} else if !outcome.Done {
		err = notYet("the management side is getting " + what)
	}
	return served, outcome.Value, err
}

func (v *request) payload(w http.ResponseWriter, r *http.Request) error {
	ctx := r.Context()
	name := r.Header.Get(ignition.NodeHeader)
	joins := v.node == "" && r.Header.Get(ignition.PreviewHeader) == ""
	if err := v.checkName(ctx, name); err != nil {
		return err
	}
	served, supply, err := v.supply()
	// A machine that is kept waiting has come too, and its pool has to say what it waits for.
	if v.secrets.current() != nil && (joins || name != "") {
		if err := v.secrets.markReached(ctx); err != nil {
			return err
		}
	}
	if err != nil {
		return err
	}
	config := v.plane.Config(served)
	rendered, err := v.render(config, supply)
	if err != nil {
		return &httpError{code: http.StatusInternalServerError, text: "the configuration cannot be rendered: " + err.Error()}
	}
	delivery := supply.delivery(v.plane, v.pool, served)
	if r.Header.Get(ignition.HostnameHeader) != "" {
		delivery.Hostname = name
	}
	if joins {
		delivery.Authorization = r.Header.Get("Authorization")
		delivery.BootstrapToken, err = v.records.Mint(ctx, v.pool.Name, name)
		if err != nil {
			return err
		}
	}
	payload, err := delivery.Payload(rendered, config.Cluster)
	if err != nil {
		return err
	}
	w.Header().Set("Content-Type", "application/json; charset=utf-8")
	w.Header().Set("Cache-Control", "no-store")
	_, _ = w.Write(payload)
	return nil
}

// checkName tells a machine at once what its request for a certificate would be told.
func (v *request) checkName(ctx context.Context, name string) error {
	if name == "" {
		return nil
	}
	if why := v.plane.Nodes().Reserved.CheckName(name); why != "" {
		return &httpError{code: http.StatusConflict, text: why}
	}
	taken, err := v.records.Taken(ctx, name)
	if taken && err == nil {
		return &httpError{code: http.StatusConflict, text: csrapprover.NameTaken(name)}
	}
	return err
}

func (v *request) render(config ignition.Config, supply Supply) (rendered ignition.Rendered, err error) {
	pool := client.ObjectKeyFromObject(v.pool).String()
	key := [3]string{v.plane.ID(), pool, config.Hash()}
	if cached, ok := v.rendered.Get(key); ok {
		return cached.(ignition.Rendered), nil
	}
	rendered, err = supply.render(config, pool)
	if err == nil {
		v.rendered.Add(key, rendered)
	}
	return rendered, err
}

func (v *request) program(w http.ResponseWriter, r *http.Request) error {
	_, supply, err := v.supply()
	if err != nil {
		return err
	}
	for _, p := range []v1beta1.Program{supply.Kubelet, supply.Agent} {
		asked := r.URL.Path == ignition.ProgramsPath+p.SHA256 || r.URL.Path == ignition.AgentPath && p == supply.Agent
		if p.SHA256 != "" && asked {
			http.ServeFile(w, r, v.Resolver.Store.Path(p))
			return nil
		}
	}
	return &httpError{code: http.StatusNotFound, text: "the pool has no such program; fetch its configuration again"}
}

func (v *request) leave(_ http.ResponseWriter, r *http.Request) error {
	if v.node == "" {
		return &httpError{code: http.StatusForbidden, text: "only a node can leave"}
	}
	return v.records.DeleteNode(r.Context(), v.node)
}
