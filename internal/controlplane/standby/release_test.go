package standby

import (
	"context"
	"errors"
	"log/slog"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/daemon/home"
	"github.com/hangar-project/hangar/internal/daemon/supervisor"
	"github.com/hangar-project/hangar/internal/kinds"
	"github.com/hangar-project/hangar/internal/runtime"
	"github.com/hangar-project/hangar/internal/runtime/workload"
	. "github.com/hangar-project/hangar/test/framework"
)

type remover struct {
	runtime.Runtime
	removed bool
}

func (r *remover) Remove(context.Context, runtime.Plane) (bool, error) {
	r.removed = true
	return true, nil
}

func TestOnlyAStandbyThatNoClusterHasUsedIsRemoved(t *testing.T) {
	const id = "0123456789ab"
	var spec v1beta1.HostedControlPlaneSpec
	spec.Hangar.ID = id
	owner := &v1beta1.HostedCluster{ObjectMeta: metav1.ObjectMeta{Namespace: "clusters", Name: "demo", UID: "owner"}}
	namespace := &corev1.Namespace{
		ObjectMeta: metav1.ObjectMeta{Name: "clusters-demo", Labels: map[string]string{v1beta1.ControlPlaneLabel: id}},
	}
	for name, tc := range map[string]struct {
		owner    types.UID
		priority workload.Priority
		objects  []client.Object
		// Neither is set for one that is forgotten, and runs on.
		removed, pending bool
	}{
		"one that nobody took":              {priority: workload.Spare, removed: true},
		"one whose owner never came for it": {owner: "owner", priority: workload.Spare, removed: true},
		"one whose owner is yet to": {
			owner:    "owner",
			priority: workload.Spare,
			objects:  []client.Object{owner},
			pending:  true,
		},
		"one whose owner may be created again": {
			owner:    "owner",
			priority: workload.Spare,
			objects:  []client.Object{namespace},
			pending:  true,
		},
		"one in use, with the management API lost": {owner: "owner", priority: workload.Start},
	} {
		t.Run(name, func(t *testing.T) {
			h := home.Home(t.TempDir())
			rt := &remover{}
			Check(t, inHome{h}.records().Put(id, record{Owner: tc.owner, Spec: spec}))
			Check(t, supervisor.Groups(h).Put(id, supervisor.Group{Priority: tc.priority}))
			pool := &Pool{Place: InHome(h), Runtime: rt, Log: slog.New(slog.DiscardHandler)}
			err := pool.release(t.Context(),
				fake.NewClientBuilder().WithScheme(kinds.Scheme()).WithObjects(tc.objects...).Build(), id)
			if rt.removed != tc.removed || errors.Is(err, errPending) != tc.pending || (len(IDs(h)) == 1) != tc.pending {
				t.Errorf("removed: %t, error: %v, records: %v", rt.removed, err, IDs(h))
			}
		})
	}
}
