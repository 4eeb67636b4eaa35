package bootstrap

import (
	"cmp"
	"context"
	"crypto/x509"
	"encoding/base64"
	"net/http"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controller/owned"
	"github.com/hangar-project/hangar/internal/distro"
	"github.com/hangar-project/hangar/internal/guest/csrapprover"
	"github.com/hangar-project/hangar/internal/nodepool/ignition"
)

// A visit is one request whose credential has been accepted.
type visit struct {
	*Server
	plane   *Plane
	pool    *v1beta1.NodePool
	secrets *Secrets
	records csrapprover.Records
	// node is set if the credential was a node's certificate.
	node string
}

var errUnknownToken = &refusal{status: http.StatusNetworkAuthenticationRequired, text: "the token has expired, was revoked, or is another cluster's"}

// admit finds the pool that a credential is for. Only the credential picks it.
func (s *Server) admit(r *http.Request) (v *visit, err error) {
	ctx := r.Context()
	v = &visit{Server: s}
	if v.plane, err = s.planeOf(ctx); err != nil {
		return nil, err
	} else if v.records, err = v.plane.Records(ctx, s.Supplies.Guests); err != nil {
		return nil, err
	}
	if chains := r.TLS.VerifiedChains; len(chains) > 0 {
		return v, v.admitNode(ctx, chains[0][0])
	}
	encoded, isBearer := strings.CutPrefix(r.Header.Get("Authorization"), "Bearer ")
	token, err := base64.StdEncoding.DecodeString(encoded)
	if !isBearer || err != nil {
		return nil, &refusal{status: http.StatusUnauthorized, text: "the Authorization header is not Bearer and a token in base64"}
	}
	var holders corev1.SecretList
	if err := s.Client.List(ctx, &holders, client.MatchingFields{byToken: digest(token)}); err != nil {
		return nil, err
	}
	for _, holder := range holders.Items {
		if found, err := v.findPool(ctx, PoolOf(&holder)); err != nil || found && v.secrets.honours(digest(token), s.Supplies.Clock.Now()) {
			return v, err
		}
	}
	return nil, errUnknownToken
}

func (v *visit) admitNode(ctx context.Context, certificate *x509.Certificate) error {
	subject := certificate.Subject
	stranger := &refusal{status: http.StatusForbidden, text: "the certificate is not that of a node of this cluster's pools"}
	var isNode bool
	if v.node, isNode = strings.CutPrefix(subject.CommonName, "system:node:"); !isNode || !slices.Contains(subject.Organization, "system:nodes") {
		return stranger
	}
	if revoked, err := v.records.Revoked(ctx, v.node, certificate); revoked || err != nil {
		return cmp.Or[error](err, stranger)
	}
	pool, err := v.records.PoolOf(ctx, v.node)
	if err != nil {
		return err
	}
	if found, err := v.findPool(ctx, client.ObjectKey{Namespace: owned.Cluster(v.plane.Object).Namespace, Name: pool}); !found {
		return cmp.Or[error](err, stranger)
	}
	return nil
}

// findPool takes only a pool of this very cluster.
func (v *visit) findPool(ctx context.Context, key client.ObjectKey) (found bool, err error) {
	v.pool = &v1beta1.NodePool{}
	if err := v.Client.Get(ctx, key, v.pool); err != nil {
		return false, client.IgnoreNotFound(err)
	} else if owned.Cluster(v.plane.Object) != (client.ObjectKey{Namespace: key.Namespace, Name: v.pool.Spec.ClusterName}) || v.pool.DeletionTimestamp != nil {
		return false, nil
	}
	v.secrets, err = SecretsOf(ctx, v.Client, v.pool, v.plane)
	return err == nil, err
}

// supply returns what the pool's machines are given, once that is at hand.
func (v *visit) supply() (served Served, supply Supply, agent v1beta1.Program, err error) {
	served, ok := v.secrets.Served()
	if !ok {
		return served, supply, agent, notYet("the pool has no valid configuration yet")
	}
	outcome, what := v.Supplies.Get(v.plane, v.pool, served), "the kubelet"
	if distro.OfWorkers(served.Release).Traits().RendersWorkers {
		what = "the release's configuration"
	}
	if outcome.Err != nil {
		err = notYet("the management side cannot get " + what + "; the pool's condition ValidGeneratedPayload says why")
	} else if !outcome.Done {
		err = notYet("the management side is getting " + what)
	}
	return served, outcome.Value, v.Supplies.agent(v.pool), err
}

func (v *visit) payload(w http.ResponseWriter, r *http.Request) error {
	ctx, name := r.Context(), r.Header.Get(ignition.NodeHeader)
	joins := v.node == "" && r.Header.Get(ignition.PreviewHeader) == ""
	if err := v.checkName(ctx, name); err != nil {
		return err
	}
	served, supply, agent, err := v.supply()
	// A machine that is kept waiting has come too, and its pool has to say what it waits for.
	if v.secrets.current() != nil && (joins || name != "") {
		err = cmp.Or(v.secrets.markReached(ctx), err)
	}
	if err != nil {
		return err
	}
	config := v.plane.Config(served)
	rendered, err := v.render(config, supply)
	if err != nil {
		return &refusal{status: http.StatusInternalServerError, text: "the configuration cannot be rendered: " + err.Error()}
	}
	delivery := ignition.Delivery{Kubelet: supply.Kubelet.SHA256, Agent: agent.SHA256, Taints: served.Taints}
	if joins {
		delivery.Authorization = r.Header.Get("Authorization")
		if delivery.BootstrapToken, err = v.records.Mint(ctx, v.pool.Name, name); err != nil {
			return err
		}
	}
	payload, err := delivery.Payload(rendered, config.Cluster)
	if err == nil {
		w.Header().Set("Content-Type", "application/json; charset=utf-8")
		w.Header().Set("Cache-Control", "no-store")
		_, _ = w.Write(payload)
	}
	return err
}

// checkName tells a machine at once what its request for a certificate would be told.
func (v *visit) checkName(ctx context.Context, name string) error {
	if name == "" {
		return nil
	} else if why := v.plane.Nodes().Reserved.CheckName(name); why != "" {
		return &refusal{status: http.StatusConflict, text: why}
	}
	taken, err := v.records.Taken(ctx, name)
	if taken && err == nil {
		return &refusal{status: http.StatusConflict, text: csrapprover.NameTaken(name)}
	}
	return err
}

func (v *visit) render(config ignition.Config, supply Supply) (rendered ignition.Rendered, err error) {
	pool := client.ObjectKeyFromObject(v.pool).String()
	key := [3]string{v.plane.ID(), pool, config.Hash()}
	if cached, ok := v.rendered.Get(key); ok {
		return cached.(ignition.Rendered), nil
	}
	if rendered, err = supply.render(config, pool); err == nil {
		v.rendered.Add(key, rendered)
	}
	return rendered, err
}

func (v *visit) program(w http.ResponseWriter, r *http.Request) error {
	_, supply, agent, err := v.supply()
	if err != nil {
		return err
	}
	for _, p := range []v1beta1.Program{supply.Kubelet, agent} {
		if p.SHA256 != "" && r.URL.Path == ignition.ProgramsPath+p.SHA256 {
			http.ServeFile(w, r, v.Resolver.Store.Path(p))
			return nil
		}
	}
	return &refusal{status: http.StatusNotFound, text: "the pool has no such program; fetch its configuration again"}
}

func (v *visit) leave(_ http.ResponseWriter, r *http.Request) error {
	if v.node == "" {
		return &refusal{status: http.StatusForbidden, text: "only a node can leave"}
	}
	return v.records.DeleteNode(r.Context(), v.node)
}
