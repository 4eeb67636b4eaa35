package nodeagent

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/hangar-project/hangar/internal/lib/async"
	"github.com/hangar-project/hangar/internal/nodepool/ignition"
)

// follow reports the machine's configuration on its Node, and applies the one that the Node asks for.
func (a *agent) follow(ctx context.Context, api kubernetes.Interface, name string, s ignition.Settings) error {
	const afterFailure, afterRace = 15 * time.Second, 2 * time.Second
	changed := async.NewSignal()
	nodes := watchNodes(ctx, api, name, changed)
	var failed, failure string
	var notBefore time.Time
	for ctx.Err() == nil {
		var again <-chan time.Time
		if a.disk.ownsReboots() {
			again = time.After(sentinelPeriod)
		}
		for _, node := range nodes() {
			a.rebootIfDrained(ctx, node)
			desired := node.Annotations[ignition.DesiredAnnotation]
			if desired != failed {
				failure, notBefore = "", time.Time{}
			}
			if desired != "" && desired != s.Hash && !time.Now().Before(notBefore) {
				a.log.Info("applying a configuration", "hash", desired)
				err := a.update(ctx, api, s, desired)
				if err == nil {
					return errUpdated
				}
				if errors.Is(err, errOvertaken) || errors.Is(err, errMoving) {
					failed = desired
					notBefore = time.Now().Add(afterRace)
				} else {
					a.log.Error("cannot apply the configuration", "error", err)
					failed = desired
					failure = err.Error()
					notBefore = time.Now().Add(afterFailure)
				}
				s, err = a.disk.Settings()
				if err != nil {
					return err
				}
			}
			if desired != "" && desired != s.Hash {
				again = time.After(time.Until(notBefore))
			}
			if a.report(ctx, api, node, s, failure) != nil {
				again = time.After(afterRace)
			}
		}
		select {
		case <-ctx.Done():
		case <-changed:
		case <-again:
		}
	}
	return ctx.Err()
}

func (a *agent) report(ctx context.Context, api kubernetes.Interface, node *corev1.Node, s ignition.Settings, failure string) error {
	if s.Hash == ignition.Partial {
		s.Shape, s.Trust = "", ""
	}
	want := node.DeepCopy()
	annotations := map[string]string{
		ignition.CurrentAnnotation:        s.Hash,
		ignition.ShapeAnnotation:          s.Shape,
		ignition.TrustAnnotation:          s.Trust,
		ignition.FailureAnnotation:        failure,
		ignition.CgroupV1Annotation:       "",
		ignition.RebootRequiredAnnotation: a.disk.wantedReboot(),
	}
	if a.disk.hasCgroupV1() && ptr.Deref(kubeletConfig(a.disk.ownDropIns()).FailCgroupV1, true) {
		annotations[ignition.CgroupV1Annotation] = "true"
	}
	for key, value := range annotations {
		if value == "" {
			delete(want.Annotations, key)
		} else {
			metav1.SetMetaDataAnnotation(&want.ObjectMeta, key, value)
		}
	}
	if maps.Equal(want.Annotations, node.Annotations) {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	patch, err := client.MergeFrom(node).Data(want)
	if err == nil {
		_, err = api.CoreV1().Nodes().Patch(ctx, node.Name, types.MergePatchType, patch, metav1.PatchOptions{})
	}
	return err
}

var errOvertaken = errors.New("the pool has moved on to another configuration")

// update fetches the configuration with the node's own certificate, and applies it.
func (a *agent) update(ctx context.Context, api kubernetes.Interface, s ignition.Settings, desired string) error {
	ctx, cancel := context.WithTimeout(ctx, 15*time.Minute)
	defer cancel()
	progress := func(message string) { a.log.Info(message) }
	if err := a.disk.awaitSystem(ctx); err != nil {
		return err
	}
	from, err := a.disk.ownServer(s)
	if err != nil {
		return err
	}
	payload, err := from.Payload(ctx, nil, progress)
	if err != nil {
		return err
	}
	change, err := a.disk.Read(payload)
	if err != nil {
		return err
	}
	if change.Settings.Hash != desired {
		return errOvertaken
	}
	// A node that took an address which it cannot reach would be out of its cluster's reach too.
	for _, address := range controlPlaneAddresses(change.Settings) {
		if slices.Contains(controlPlaneAddresses(s), address) {
			continue
		}
		if err := reach(ctx, address); err != nil {
			return fmt.Errorf("%w\n  let this machine connect there; it stays at the old address until then", err)
		}
	}
	from.Address = change.Settings.Ignition
	defer change.discard()
	if err := change.stage(ctx, from, progress); err != nil {
		return err
	}
	if err := a.disk.renew(ctx, api, change.Settings.Issuer); err != nil {
		return fmt.Errorf("getting a certificate of the new CA: %w", err)
	}
	return a.apply(ctx, change)
}

func (a *agent) apply(ctx context.Context, change *Change) error {
	move, err := change.stageSystem(ctx)
	if err != nil {
		return err
	}
	if err := change.Apply(); err != nil {
		return err
	}
	if err := a.disk.pointKubelet(change.Settings.API); err != nil {
		return err
	}
	if err := a.disk.passOnGates(ctx, change.Settings); err != nil {
		return err
	}
	warn := func(message string) { a.log.Warn(message) }
	if err := a.disk.installKeys(a.disk.choices().SSHUser, change.sshKeys, warn); err != nil {
		return err
	}
	switch move {
	case staged:
		return change.rebootIntoSystem(ctx)
	case stays:
		err = a.services.activate(ctx, change)
	case moved: // the boot has started everything anew
	}
	if err != nil {
		return err
	}
	if err := awaitKubelet(ctx, a.services); err != nil {
		return err
	}
	if err := change.Commit(); err != nil {
		return err
	}
	return os.RemoveAll(a.disk.path(moveFile))
}
