package restore

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controlplane/pki"
	"github.com/hangar-project/hangar/internal/controlplane/state"
	"github.com/hangar-project/hangar/internal/daemon/etcd"
)

// A Copy marks the restore of another cluster's backup, of which only the data is taken.
type Copy struct {
	// Keyring is the other cluster's. It reads that data once, and goes with the order.
	Keyring []pki.EncryptionKey `json:"keyring"`
}

// MakeCopy takes all that identifies the backup's cluster out of an order. It gets new keys in their place, which serve
// if the cluster with this ID has none of its own.
func (o *Order) MakeCopy(id string, asked v1beta1.Rotations, own state.OwnKeys, now time.Time) error {
	original, err := state.Load(pki.Stored{Roots: o.State.Keys})
	if err != nil {
		return err
	}
	fresh, err := state.New(id, asked, own, now)
	if err != nil {
		return err
	}
	// An exemption lies in the data's webhooks, and is removed only if it is on record.
	fresh.Exemption = original.Exemption
	if was := original.SignIn; was != nil {
		if err := fresh.PrepareSignIn(was.Kubeadmin != "", now); err != nil {
			return err
		}
		// OpenShift accepts a new kubeadmin by the age of the data.
		fresh.SignIn.Made = was.Made
	}
	o.Copy = &Copy{Keyring: original.Keyring}
	o.State.Ports = nil // the original may want them back
	o.State.Keys, err = fresh.Portable()
	return err
}

// deliverCopy adopts the data without the original's machines, and with a new UID for kube-system, by which tools tell
// clusters apart.
func (o *Order) deliverCopy(ctx context.Context, store *etcd.Store, into Import) error {
	into.Keyring = slices.Concat(into.Keyring, o.Copy.Keyring)
	into.KeepTokens = false
	system := into.Prefix + "/namespaces/kube-system"
	stored, err := store.Value(ctx, system)
	if err != nil {
		return err
	}
	if stored != nil {
		var namespace corev1.Namespace
		if err := runtime.DecodeInto(scheme.Codecs.UniversalDeserializer(), stored, &namespace); err != nil {
			return fmt.Errorf("%w: %s: %w", ErrUnusable, system, err)
		}
		into.oldUID = []byte(namespace.UID)
		into.newUID = []byte(uuid.NewSHA1(uuid.Nil, []byte(o.ID)).String())
	}
	// The namespace goes last, so that a rewrite which was cut short still finds the old UID.
	err = store.Rewrite(ctx, "/", func(e etcd.Entry) (*etcd.Entry, error) {
		if e.Key == system {
			return &e, nil
		}
		if onMachine(strings.TrimPrefix(e.Key, into.Prefix+"/"), e.Value) {
			return nil, nil
		}
		return into.adopt(e)
	})
	if err != nil {
		return err
	}
	return store.Rewrite(ctx, system, into.adopt)
}

// withNewUID keeps owner references to kube-system valid. A UID of the same length fits every encoding.
func (i Import) withNewUID(plain []byte) []byte {
	if len(i.oldUID) == 0 || len(i.oldUID) != len(i.newUID) {
		return plain
	}
	return bytes.ReplaceAll(plain, i.oldUID, i.newUID)
}

// onMachine reports whether an object is a Node, or has no meaning without its Node. The garbage collector would
// delete those too, but a minute later, and until then no controller would replace the pods.
func onMachine(path string, stored []byte) bool {
	for _, prefix := range []string{"minions/", "csinodes/", "leases/kube-node-lease/", "volumeattachments/"} {
		if strings.HasPrefix(path, prefix) {
			return true
		}
	}
	var pod corev1.Pod
	return strings.HasPrefix(path, "pods/") &&
		runtime.DecodeInto(scheme.Codecs.UniversalDeserializer(), stored, &pod) == nil && pod.Spec.NodeName != ""
}
