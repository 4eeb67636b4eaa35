package nodepool_test

import (
	"context"
	"crypto/tls"
	"net"
	"net/http"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controller/controllertest"
	"github.com/hangar-project/hangar/internal/nodepool/bootstrap"
	"github.com/hangar-project/hangar/internal/nodepool/ignition"
	. "github.com/hangar-project/hangar/test/framework"
)

// honoured asks the ignition server for a pool's configuration.
func (s site) honoured(t *testing.T, authorization string) bool {
	t.Helper()
	id := s.cluster.ID(t)
	transport := &http.Transport{
		DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
			return ignition.Relay(ctx, s.Ignition.String(), id)
		},
		TLSClientConfig: &tls.Config{InsecureSkipVerify: true},
	}
	defer transport.CloseIdleConnections()
	request := Must(http.NewRequestWithContext(t.Context(), http.MethodGet,
		"https://"+s.Ignition.String()+ignition.PayloadPath, nil))(t)
	request.Header.Set("Authorization", authorization)
	request.Header.Set(ignition.PreviewHeader, "true")
	response, err := transport.RoundTrip(request)
	Check(t, err)
	defer response.Body.Close()
	return response.StatusCode == http.StatusOK
}

// authorization is that of the pool's present user data.
func (s site) authorization(t *testing.T) string {
	var secret corev1.Secret
	s.Handle(t, "Secret", s.pool.Get(t).Status.Hangar.UserData.Name).Read(t, &secret)
	return *Must(ignition.Parse(secret.Data[v1beta1.UserDataKey]))(t).Ignition.Config.Merge[0].HTTPHeaders[0].Value
}

func TestATokenLastsForElevenHours(t *testing.T) {
	s := newSite(t, 1)
	first := s.authorization(t)
	s.Jump(t, 5*time.Hour+31*time.Minute)
	second := s.authorization(t)
	if first == second || !s.honoured(t, first) || !s.honoured(t, second) {
		t.Error("after a rotation, want two tokens that work")
	}
	s.Jump(t, 5*time.Hour+31*time.Minute)
	if s.honoured(t, first) || !s.honoured(t, second) {
		t.Error("after two rotations, want only the second to work")
	}
}

func TestTokensOutliveTheUIDOfTheirPool(t *testing.T) {
	s := newSite(t, 1)
	pool := s.pool.Get(t)
	until := s.Clock.Now().Add(time.Hour)
	const lasting, foreign = "lasting", "foreign"
	secret := bootstrap.Lasting(pool, s.cluster.ID(t), lasting, until)
	// An earlier release wrote it so.
	secret.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(pool, v1beta1.GroupVersion.WithKind("NodePool"))}
	foreignSecret := bootstrap.Lasting(pool, "another", foreign, until)
	for _, object := range []client.Object{secret, foreignSecret} {
		Check(t, s.Client.Create(t.Context(), object))
	}
	usual := s.authorization(t)
	s.Settle(t)

	s.Crash(t)
	poolAgain := s.pool.Drop(t)
	clusterAgain := s.cluster.Drop(t)
	s.Settle(t)
	poolAgain()
	clusterAgain()
	s.Start(t)
	s.pool.Await(t, v1beta1.Ready, controllertest.True)
	if !s.honoured(t, usual) || !s.honoured(t, ignition.Bearer(lasting)) {
		t.Error("a token was lost")
	}
	if s.honoured(t, ignition.Bearer(foreign)) {
		t.Error("the token of an earlier cluster of this name works")
	}
}
