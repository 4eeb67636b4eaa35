package e2e

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	. "github.com/hangar-project/hangar/test/framework"
)

// loseKeys deletes the Secret with the cluster's CAs, which takes an administrator's consent.
func (c cluster) loseKeys(t *testing.T) {
	t.Helper()
	namespace := c.get(t).Status.Hangar.Namespace
	c.Management().OK(t, "annotate", "namespace", namespace, v1beta1.AllowDeletionAnnotation+"=true")
	Eventually(t, func() error {
		if r := c.Management().Run(t, "", "delete", "-n", namespace, "secret/certificate-authorities"); r.Code != 0 {
			return fmt.Errorf("%s", r.Stderr)
		}
		return nil
	})
	c.Management().OK(t, "annotate", "namespace", namespace, v1beta1.AllowDeletionAnnotation+"-")
}

// loseFiles leaves only the directories below dir. It returns the function that puts the files back.
func loseFiles(t *testing.T, dir string) (putBack func()) {
	t.Helper()
	away, moved := t.TempDir(), map[string]string{}
	Check(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		moved[path] = filepath.Join(away, fmt.Sprint(len(moved)))
		return os.Rename(path, moved[path])
	}))
	return func() {
		for path, kept := range moved {
			Check(t, os.Rename(kept, path))
		}
	}
}

func TestAHomeThatLosesFiles(t *testing.T) {
	t.Parallel()
	h := suite.New(t)
	h.OK(t, "up", "--cluster", "demo")
	c := cluster{h, "clusters", "demo"}
	guest, id, management := c.guest(t), c.id(t), h.Home.Plane(managementID(t, h))
	guest.OK(t, "create", "secret", "generic", "kept", "--from-literal=word=hello")
	h.OK(t, "down")
	putBack := loseFiles(t, filepath.Join(h.Home.Plane(id), "etcd", "data"))
	loseFiles(t, filepath.Join(management, "etcd", "data"))
	Check(t, os.Remove(h.Home.Settings()))

	h.Run(t, "up").Fails(t, "the management API's data is gone", "cluster clusters/demo", "move "+management)
	Check(t, os.Rename(management, filepath.Join(t.TempDir(), "damaged")))
	Contains(t, h.Run(t, "up").Stderr, "Hangar is up", "1 of the clusters did not come back")
	lost := c.await(t, v1beta1.Degraded, metav1.ConditionTrue, "member/wal is missing")
	if lost.Reason != v1beta1.ReasonDataLost || c.id(t) != id || h.PIDs(t, id)[v1beta1.Etcd] != 0 {
		t.Fatalf("the cluster has the ID %s, the processes %v, and says %+v", c.id(t), h.PIDs(t, id), lost)
	}
	c.await(t, v1beta1.Available, metav1.ConditionFalse)

	putBack()
	c.settled(t)
	guest.OK(t, "get", "secret/kept")
	h.OK(t, "get", "nodepools", "demo")

	// Deleting the cluster's namespace still gets the last backup, and leaves nothing to be taken back.
	backups := t.TempDir() + "/"
	c.patch(t, fmt.Sprintf("{hangar: {deletionPolicy: BackupFirst, backup: {to: %q}}}", backups))
	c.settled(t)
	h.Management().OK(t, "delete", "namespace", c.namespace, "--wait=false")
	c.kubectl(t, "wait", "--for=delete", "hc/"+c.name, "--timeout=3m")
	Contains(t, h.OK(t, "get", "backups", "--from", backups), "clusters/demo")
	if left := strings.Join(Must(filepath.Glob(filepath.Join(string(h.Home), "*", id+"*")))(t), " "); left != "" {
		t.Errorf("left: %s", left)
	}
}
