package backups_test

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	hangarv1 "github.com/hangar-project/hangar/api/hangar/v1alpha1"
	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	. "github.com/hangar-project/hangar/internal/controller/controllertest"
	"github.com/hangar-project/hangar/internal/controlplane/backup"
	"github.com/hangar-project/hangar/test/framework"
	"github.com/hangar-project/hangar/test/system"
)

func TestMain(m *testing.M) { Main(m) }

// blockedDir returns a directory for archives that cannot be made until unblock is called.
func blockedDir(t *testing.T) (dir string, unblock func()) {
	file := framework.WriteFile(t, "file", "")
	return file + "/backups/", func() { framework.Check(t, os.Remove(file)) }
}

func backUp(t *testing.T, env *Env, name, cluster, to string) Handle {
	return env.Create(t, "Backup", name, fmt.Sprintf("{clusterName: %s, to: %q, unencrypted: true}", cluster, to))
}

func archives(t *testing.T, dir string) []string {
	return framework.Must(filepath.Glob(dir + "*.hangar"))(t)
}

// awaitBackups waits until the Backups are so many, each with a condition true, and returns them oldest first.
func awaitBackups(t *testing.T, env *Env, conditions ...string) []hangarv1.Backup {
	t.Helper()
	var list hangarv1.BackupList
	Eventually(t, func() error {
		framework.Check(t, env.Client.List(t.Context(), &list))
		if len(list.Items) != len(conditions) {
			return fmt.Errorf("there are %d Backups, want %q", len(list.Items), conditions)
		}
		for i, b := range list.Items {
			if env.Handle(t, "Backup", b.Name).Condition(t, conditions[i]).Status != True {
				return fmt.Errorf("%s is not %s: %+v", b.Name, conditions[i], b.Status.Conditions)
			}
		}
		return nil
	})
	return list.Items
}

func TestABackupIsRetriedForAWhileAndThenGivesUp(t *testing.T) {
	env := New(t)
	c := env.ReadyCluster(t, "demo", "")
	briefly, unblockBriefly := blockedDir(t)
	long, unblockLong := blockedDir(t)
	lucky := backUp(t, env, "lucky", "demo", briefly)
	doomed := backUp(t, env, "doomed", "demo", long)
	nobodys := backUp(t, env, "nobodys", "absent", t.TempDir()+"/")
	for _, b := range []Handle{lucky, doomed, nobodys} {
		b.Await(t, hangarv1.BackupFailed, False, hangarv1.ReasonRetrying)
	}
	c.Await(t, v1beta1.EtcdBackupSucceeded, False, "not a directory")

	env.Jump(t, 10*time.Minute)
	unblockBriefly()
	env.Jump(t, time.Minute)
	lucky.Await(t, v1beta1.Ready, True, briefly)
	if left := lucky.Condition(t, hangarv1.BackupFailed); left.Status != "" {
		t.Errorf("a backup that worked still says %+v", left)
	}

	// A new operator does not start the count again.
	env.Start(t)
	env.Jump(t, 5*time.Minute)
	doomed.Await(t, hangarv1.BackupFailed, True, "given up", "not a directory")
	nobodys.Await(t, hangarv1.BackupFailed, True, "there is no cluster absent")
	unblockLong()
	env.Start(t)
	env.Jump(t, time.Hour)
	doomed.Await(t, v1beta1.Ready, False, v1beta1.ReasonBackupFailed, "given up")
	if written := archives(t, long); len(written) > 0 {
		t.Errorf("it was tried again, and wrote %v", written)
	}
}

func TestABackupThatNoRetryWouldFixFailsAtOnce(t *testing.T) {
	env := New(t)
	env.ReadyCluster(t, "demo", "")
	taken := framework.WriteFile(t, "taken.hangar", "another program's")
	backUp(t, env, "taken", "demo", taken).Await(t, hangarv1.BackupFailed, True, "overwrites nothing")
	keyless := env.Create(t, "Backup", "keyless", fmt.Sprintf("{clusterName: demo, to: %q}", t.TempDir()+"/"))
	keyless.Await(t, hangarv1.BackupFailed, True, "no key to encrypt")
}

func TestABackupCanBeAppliedBeforeItsCluster(t *testing.T) {
	env := New(t)
	b := backUp(t, env, "early", "demo", t.TempDir()+"/")
	b.Await(t, v1beta1.Ready, False, "there is no cluster demo")
	env.ReadyCluster(t, "demo", "")
	env.Jump(t, time.Minute)
	b.Await(t, v1beta1.Ready, True)
}

func TestAScheduleGoesOnAfterAFailureAndKeepsItsNumber(t *testing.T) {
	env := New(t)
	dir, unblock := blockedDir(t)
	c := env.ReadyCluster(t, "demo",
		fmt.Sprintf("hangar: {backup: {to: %q, unencrypted: true, schedule: '@every 1h', keep: 2}}", dir))
	awaitBackups(t, env)
	env.Jump(t, 61*time.Minute)
	env.Jump(t, 16*time.Minute)
	first := awaitBackups(t, env, hangarv1.BackupFailed)[0]
	c.Await(t, v1beta1.EtcdBackupSucceeded, False, "given up")

	env.Jump(t, 61*time.Minute)
	env.Jump(t, 16*time.Minute)
	env.Handle(t, "Backup", first.Name).AwaitGone(t)
	awaitBackups(t, env, hangarv1.BackupFailed)

	unblock()
	env.Jump(t, 61*time.Minute)
	oldest := awaitBackups(t, env, v1beta1.Ready)[0]
	c.Await(t, v1beta1.EtcdBackupSucceeded, True)
	env.Jump(t, 61*time.Minute)
	awaitBackups(t, env, v1beta1.Ready, v1beta1.Ready)

	// Of those that were missed, one is taken.
	env.Crash(t)
	env.Clock.Jump(5 * time.Hour)
	env.Start(t)
	env.Handle(t, "Backup", oldest.Name).AwaitGone(t)
	env.Settle(t)
	kept := awaitBackups(t, env, v1beta1.Ready, v1beta1.Ready)
	if files := archives(t, dir); len(files) != 2 || kept[1].Status.Taken.Sub(kept[0].Status.Taken.Time) < 5*time.Hour {
		t.Errorf("the archives are %v, of %s and %s", files, kept[0].Status.Taken, kept[1].Status.Taken)
	}
}

func TestAScheduleTriesANewPlaceAtOnce(t *testing.T) {
	env := New(t)
	dir, _ := blockedDir(t)
	c := env.ReadyCluster(t, "demo", fmt.Sprintf("hangar: {backup: {to: %q, unencrypted: true, schedule: '@every 1h'}}", dir))
	env.Jump(t, 61*time.Minute)
	env.Jump(t, 16*time.Minute)
	awaitBackups(t, env, hangarv1.BackupFailed)
	c.Patch(t, fmt.Sprintf("{hangar: {backup: {to: %q}}}", t.TempDir()+"/"))
	awaitBackups(t, env, v1beta1.Ready)
}

func TestDeletingAClustersNamespaceStillGetsItsLastBackup(t *testing.T) {
	env := New(t)
	s3 := system.StartS3(t)
	env.PutSecret(t, "s3", s3.Entries()...)
	c := env.ReadyCluster(t, "demo", fmt.Sprintf(
		"hangar: {deletionPolicy: BackupFirst, backup: {to: %q, credentials: {name: s3}, unencrypted: true}}", s3.Bucket))

	// The credentials are gone before the operator learns of the deletion.
	env.Crash(t)
	framework.Check(t, env.Client.Delete(t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: Namespace}}))
	env.Handle(t, "Secret", "s3").AwaitGone(t)
	env.Start(t)
	c.AwaitGone(t)

	found, _, err := framework.Must(backup.Parse(s3.Bucket, s3.Access))(t).List(t.Context())
	if err != nil || len(found) != 1 || found[0].Source() != "clusters/demo" {
		t.Errorf("the bucket holds %+v (%v)", found, err)
	}
}
