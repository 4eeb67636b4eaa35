package soak

import (
	"bytes"
	"context"
	"errors"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1beta1 "github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/runtime"
	"github.com/hangar-project/hangar/internal/runtime/local"
	. "github.com/hangar-project/hangar/test/framework"
	"github.com/hangar-project/hangar/test/lab"
	. "github.com/hangar-project/hangar/test/system"
)

// Here the management API has room, and so can tell of a cluster's own disk.
func TestAFullVolumeIsNamedAndLosesNothing(t *testing.T) {
	lab.Require(t)
	h := suite.New(t)
	h.OK(t, "up")
	h.OK(t, "create", "cluster", "demo", "--asleep", "--wait")
	volume := filepath.Join(h.Home.Plane(h.Cluster(t, "clusters", "demo").Status.Hangar.ID), "etcd", "data")
	Check(t, unix.Mount("tmpfs", volume, "tmpfs", 0, roomy))
	t.Cleanup(func() { Check(t, unix.Unmount(volume, unix.MNT_DETACH)) })
	h.OK(t, "wake", "demo")
	guest, backups := h.Guest(t, "demo"), volume+"/backups/"
	earlier, writer := strings.TrimSpace(h.OK(t, "backup", "demo", "--to", backups)), StartWriter(t, guest)
	writer.AwaitMore(t)
	await := func(kind string, status metav1.ConditionStatus, words ...string) {
		t.Helper()
		AwaitCondition(t, func() (int64, []metav1.Condition) {
			hc := h.Cluster(t, "clusters", "demo")
			return hc.Generation, hc.Status.Conditions
		}, kind, status, words...)
	}

	shrink(t, volume, 1<<20)
	// The snapshot before an upgrade stops short, and does not run into the end of the disk.
	plane := runtime.Plane{ID: h.Cluster(t, "clusters", "demo").Status.Hangar.ID}
	_, err := local.New(h.Home, netip.Addr{}).Keep(t.Context(), plane, "etcd/data/before-upgrade.db", bytes.NewReader(make([]byte, 2<<20)))
	ErrorContains(t, err, "too full")
	h.Run(t, "backup", "demo", "--to", backups).Fails(t, "the disk is full")
	configMaps := guest.Clientset(t).CoreV1().ConfigMaps("default")
	Eventually(t, func() error {
		ctx, cancel := context.WithTimeout(t.Context(), 5*time.Second)
		defer cancel()
		large := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{GenerateName: "large-"}, Data: map[string]string{"a": strings.Repeat("a", 900<<10)}}
		if _, err := configMaps.Create(ctx, large, metav1.CreateOptions{}); err == nil {
			return errors.New("etcd still takes writes")
		}
		return nil
	})
	await(v1beta1.Degraded, metav1.ConditionTrue, volume+" is full", "make room")

	Check(t, unix.Mount("", volume, "", unix.MS_REMOUNT, roomy))
	await(v1beta1.Degraded, metav1.ConditionFalse)
	await(v1beta1.Available, metav1.ConditionTrue)
	writer.AwaitMore(t)
	writer.Verify(t)
	if files := Must(os.ReadDir(backups))(t); len(files) != 1 {
		t.Errorf("the backup that failed left something among %v", files)
	}
	h.OK(t, "restore", "--from", earlier, "--render")
}
