package nodeagent

import (
	"context"
	"errors"
	"os"
	"path"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/hangar-project/hangar/internal/lib/async"
	"github.com/hangar-project/hangar/internal/nodepool/ignition"
)

// keepVolumes makes and deletes the directories that the Node asks for, until ctx ends.
func (a *agent) keepVolumes(ctx context.Context, api kubernetes.Interface, name string) {
	const retry = 5 * time.Second
	changed := async.NewSignal()
	nodes := watchNodes(ctx, api, name, changed)
	for ctx.Err() == nil {
		var again <-chan time.Time
		for _, node := range nodes() {
			if err := a.syncVolumes(ctx, api, node); err != nil && ctx.Err() == nil {
				a.log.Error("cannot make or delete a volume", "error", err)
				again = time.After(retry)
			}
		}
		select {
		case <-ctx.Done():
		case <-changed:
		case <-again:
		}
	}
}

func (a *agent) syncVolumes(ctx context.Context, api kubernetes.Interface, node *corev1.Node) error {
	done, failure := a.disk.changeVolumes(ignition.ParseVolumeChanges(node.Annotations[ignition.WantedVolumesAnnotation]))
	if done.String() == node.Annotations[ignition.DoneVolumesAnnotation] {
		return failure
	}
	reported := node.DeepCopy()
	metav1.SetMetaDataAnnotation(&reported.ObjectMeta, ignition.DoneVolumesAnnotation, done.String())
	patch, err := client.MergeFrom(node).Data(reported)
	if err == nil {
		ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
		defer cancel()
		_, err = api.CoreV1().Nodes().Patch(ctx, node.Name, types.MergePatchType, patch, metav1.PatchOptions{})
	}
	return errors.Join(failure, err)
}

// changeVolumes returns the changes that are carried out.
func (d Disk) changeVolumes(wanted ignition.VolumeChanges) (done ignition.VolumeChanges, failure error) {
	done = ignition.VolumeChanges{}
	for name, change := range wanted {
		dir := d.path(path.Join(ignition.VolumesDir, name))
		var err error
		if change == ignition.DeleteVolume {
			err = os.RemoveAll(dir)
		} else {
			err = makeVolume(dir)
		}
		if err == nil {
			done[name] = change
		}
		failure = errors.Join(failure, err)
	}
	return done, failure
}

// makeVolume lets any user of a pod write to it, and no user of the machine reach it.
func makeVolume(dir string) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	return os.Chmod(dir, 0o777)
}
