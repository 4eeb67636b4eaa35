package e2e

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"filippo.io/age"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"

	v1beta1 "github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/backup"
	. "github.com/hangar-project/hangar/internal/testenv"
)

func newAgeKey(t *testing.T) (identity *age.X25519Identity, file string) {
	identity = Must(age.GenerateX25519Identity())(t)
	return identity, WriteFile(t, "key.txt", "# a comment\r\n \r\n"+identity.String()+" \r\n")
}

// unpack reads an archive that is a file.
func unpack(t *testing.T, file string, identities ...age.Identity) (contents backup.Contents, snapshot []byte) {
	contents = Must(backup.Read(bytes.NewReader(Must(os.ReadFile(file))(t)), identities, func(r io.Reader) (err error) { snapshot, err = io.ReadAll(r); return err }))(t)
	return contents, snapshot
}

func summed(data []byte) []byte {
	sum := sha256.Sum256(data)
	return append(slices.Clone(data), sum[:]...)
}

func TestBackupAndRestore(t *testing.T) {
	t.Parallel()
	c := declare(t, shared(t), "saved")
	c.put(t, "secret generic", "aes", "key", strings.Repeat("k", 32))
	c.apply(t, published()+"\nsecretEncryption: {type: aescbc, aescbc: {activeKey: {name: aes}}}")
	guest := c.settled(t)
	useCluster(t, guest)
	token := credential{token: strings.TrimSpace(guest.OK(t, "create", "token", "default"))}
	identity, keyFile := newAgeKey(t)
	uids, file := UIDs(t, guest), filepath.Join(t.TempDir(), "saved.hangar")
	writer := StartWriter(t, guest)
	writer.AwaitMore(t)
	writer.Verify(t)
	Contains(t, c.hangar(t, "backup", "--to", file, "--age-recipient", identity.Recipient().String()).OK(t), file)
	whole := Must(os.ReadFile(file))(t)
	restore := func(t *testing.T, from string, more ...string) Result {
		return c.hangar(t, append([]string{"restore", "--from", from, "--age-identity", keyFile}, more...)...)
	}
	requireRestored := func(t *testing.T) {
		t.Helper()
		answers(t, guest, true)
		RequireUIDs(t, guest, uids)
		writer.Verify(t)
		guest.Run(t, "", "get", "configmap/later").Fails(t, "NotFound")
		if status := request(t, guest.Config(t).Host+"/api", token); status != http.StatusOK {
			t.Errorf("a token from before is answered %d", status)
		}
	}

	t.Run("bad input is refused before anything is made", func(t *testing.T) {
		altered := slices.Clone(whole)
		altered[len(altered)/2]++
		_, otherKey := newAgeKey(t)
		for from, words := range map[string]string{
			WriteFile(t, "cut", whole[:len(whole)-100]):                                                "cut short or altered",
			WriteFile(t, "altered", altered):                                                           "cut short or altered",
			WriteFile(t, "empty", ""):                                                                  "cut short or altered",
			WriteFile(t, "text", strings.Repeat("hello\n", 20)):                                        "not one of Hangar's backups",
			WriteFile(t, "newer", bytes.Replace(whole, []byte(`"format":1`), []byte(`"format":2`), 1)): "use the newer hangar",
			file + ".absent": "no such file",
		} {
			c.Run(t, "restore", "-n=never", "--from", from, "--age-identity", keyFile).Fails(t, from, words)
		}
		c.Run(t, "restore", "-n=never", "--from", file, "--age-identity", otherKey).Fails(t, "encrypted to another key")
		c.Run(t, "restore", "-n=never", "--from", file).Fails(t, "--age-identity")
		c.Management().Run(t, "", "get", "namespace/never").Fails(t, "NotFound")
		restore(t, file).Fails(t, "exists", "--replace")
		c.hangar(t, "backup", "--to", file).Fails(t, "overwrites nothing")
		if !bytes.Equal(whole, Must(os.ReadFile(file))(t)) || bytes.Contains(whole, []byte("PRIVATE KEY")) {
			t.Error("the archive has changed, or is not encrypted")
		}
	})

	t.Run("data that does not serve is rolled back", func(t *testing.T) {
		guest.OK(t, "create", "configmap", "later")
		contents, snapshot := unpack(t, file, identity)
		var broken bytes.Buffer
		Check(t, backup.Write(&broken, contents, bytes.NewReader(summed(make([]byte, len(snapshot)-sha256.Size))), nil))
		restore(t, WriteFile(t, "broken", broken.Bytes()), "--replace").Fails(t, "keeps its data", "rolled back")
		c.settled(t).OK(t, "get", "configmap/later")
	})

	t.Run("replace brings the data back, and watchers list anew", func(t *testing.T) {
		configMaps := guest.Clientset(t).CoreV1().ConfigMaps("default")
		seen := Must(configMaps.List(t.Context(), metav1.ListOptions{}))(t).ResourceVersion
		restore(t, file, "--replace").OK(t)
		requireRestored(t)
		watcher := Must(configMaps.Watch(t.Context(), metav1.ListOptions{ResourceVersion: seen, TimeoutSeconds: new(int64(20))}))(t)
		defer watcher.Stop()
		if event := <-watcher.ResultChan(); event.Type != watch.Error || !apierrors.IsResourceExpired(apierrors.FromObject(event.Object)) {
			t.Errorf("a watch from before got %+v", event)
		}
		if now := Must(configMaps.List(t.Context(), metav1.ListOptions{}))(t).ResourceVersion; Must(strconv.Atoi(now))(t) <= Must(strconv.Atoi(seen))(t) {
			t.Errorf("the revision went from %s to %s", seen, now)
		}
	})

	t.Run("a backup outlives its cluster, and brings all of it back", func(t *testing.T) {
		before := c.get(t)
		c.hangar(t, "destroy", "cluster").OK(t)
		c.kubectl(t, "delete", "secret/aes")
		Contains(t, c.OK(t, "get", "backups", "--from", filepath.Dir(file)), "saved/saved", Kubernetes, file)
		restore(t, file).OK(t)
		requireRestored(t)
		if now := c.get(t); now.Spec.ClusterID != before.Spec.ClusterID || !reflect.DeepEqual(now.Status.Version.History, before.Status.Version.History) {
			t.Errorf("it was %s with %+v, and is %s with %+v", before.Spec.ClusterID, before.Status.Version, now.Spec.ClusterID, now.Status.Version)
		}
		if left := c.kubectl(t, "get", "secrets", "-o=name"); strings.Contains(left, "restore") {
			t.Errorf("the age identity is left among %s", left)
		}
	})

	if pods == nil {
		t.Run("replace mends a cluster that lost its disk and its keys", func(t *testing.T) {
			c.Management().OK(t, "delete", "-n", c.get(t).Status.Hangar.Namespace, "secret/certificate-authorities")
			Check(t, os.RemoveAll(filepath.Join(c.Home.Plane(c.id(t)), "etcd", "data")))
			c.await(t, v1beta1.Degraded, metav1.ConditionTrue, "--replace")
			restore(t, file, "--replace").OK(t)
			requireRestored(t)
		})
	}
}

func TestBackupsInS3(t *testing.T) {
	t.Parallel()
	h, s3 := suite.New(t), StartS3(t)
	h.OK(t, "up")
	c := declare(t, h, "nightly")
	identity, _ := newAgeKey(t)
	c.put(t, "secret generic", "s3", s3.Entries()...)
	c.put(t, "secret generic", "aes", "key", strings.Repeat("k", 32))
	const ownKey = "secretEncryption: {type: aescbc, aescbc: {activeKey: {name: aes}}}\n"
	c.apply(t, ownKey+fmt.Sprintf("hangar: {deletionPolicy: BackupFirst, backup: {to: %q, credentials: {name: s3}, ageRecipients: [%s]}}", s3.Bucket+"nightly/", identity.Recipient()))
	guest := c.settled(t)
	guest.OK(t, "create", "secret", "generic", "kept", "--from-literal=word=hello")
	// It has no management side at all.
	outsider := suite.New(t)
	outsider.Env = append(outsider.Env, s3.Env()...)
	stored := func(t *testing.T) []backup.Stored {
		var list struct{ Items []backup.Stored }
		Check(t, json.Unmarshal([]byte(outsider.OK(t, "get", "backups", "--from", s3.Bucket, "-o=json")), &list))
		return list.Items
	}
	awaitStored := func(t *testing.T, count int, after time.Time) {
		t.Helper()
		Eventually(t, func() error {
			if found := stored(t); len(found) != count || !found[len(found)-1].Taken.After(after) {
				return fmt.Errorf("want %d backups, the last from after %s; have %+v", count, after, found)
			}
			return nil
		})
	}

	t.Run("a schedule keeps its number, and spares the others", func(t *testing.T) {
		byHand := strings.TrimSpace(c.hangar(t, "backup").OK(t))
		c.patch(t, "{hangar: {backup: {schedule: '@every 2s', keep: 2}}}")
		awaitStored(t, 3, time.Now().Add(7*time.Second))
		if first := stored(t)[0]; first.URL != byHand || !first.Encrypted {
			t.Errorf("the oldest is %+v, and not %s", first, byHand)
		}
		c.await(t, v1beta1.EtcdBackupSucceeded, metav1.ConditionTrue, s3.Bucket)
		Contains(t, c.OK(t, "get", "backups", "-n", c.namespace, c.name), byHand)
	})

	t.Run("one that was missed is taken afterwards", func(t *testing.T) {
		due := time.Now().UTC().Add(15 * time.Second).Truncate(time.Minute).Add(time.Minute)
		c.patch(t, fmt.Sprintf("{hangar: {backup: {schedule: '%d %d * * *'}}}", due.Minute(), due.Hour()))
		c.settled(t)
		h.OK(t, "down")
		time.Sleep(time.Until(due.Add(time.Second)))
		h.OK(t, "up")
		awaitStored(t, 3, due)
	})

	t.Run("a deletion waits for its backup, and says so", func(t *testing.T) {
		guest.OK(t, "create", "configmap", "last")
		c.put(t, "secret generic", "s3", backup.AccessKeyID, "wrong", backup.SecretAccessKey, "very-wrong", backup.Endpoint, string(s3.Access[backup.Endpoint]))
		c.hangar(t, "backup").Fails(t, "the storage refuses", backup.AccessKeyID)
		c.hangar(t, "destroy", "cluster").Fails(t, "waits for a last backup", "the storage refuses")
		guest.OK(t, "get", "configmap/last")
		c.put(t, "secret generic", "s3", s3.Entries()...)
		c.kubectl(t, "wait", "--for=delete", "hc/"+c.name, "--timeout=3m")
		awaitStored(t, 4, time.Time{})
	})
	last := stored(t)[3].URL

	t.Run("restoreFrom restores at creation, and is refused first", func(t *testing.T) {
		c.apply(t, ownKey+fmt.Sprintf("hangar: {restoreFrom: {url: %q, credentials: {name: s3}}}", last))
		c.await(t, v1beta1.Degraded, metav1.ConditionTrue, "it is encrypted", "ageIdentity")
		h.Management().Run(t, "", "get", "namespace/nightly-nightly").Fails(t, "NotFound")
		c.put(t, "secret generic", "age", "key", identity.String())
		c.patch(t, "{hangar: {restoreFrom: {ageIdentity: {name: age}}}}")
		c.settled(t)
		guest.OK(t, "get", "configmap/last", "secret/kept")
		c.patch(t, fmt.Sprintf("{hangar: {restoreFrom: {url: %q}}}", stored(t)[0].URL))
		c.await(t, v1beta1.Degraded, metav1.ConditionTrue, "has data of its own", "replace")
		guest.OK(t, "get", "configmap/last")
	})

	t.Run("restoreSnapshotURL takes a plain snapshot", func(t *testing.T) {
		_, snapshot := unpack(t, strings.TrimSpace(c.hangar(t, "backup", "--to", t.TempDir()).OK(t)))
		c.hangar(t, "destroy", "cluster").OK(t)
		Check(t, Must(backup.Parse(s3.Bucket+"plain.db", s3.Access))(t).Put(t.Context(), func(w io.Writer) error { _, err := w.Write(snapshot); return err }))
		c.apply(t, ownKey+fmt.Sprintf("hangar: {backup: {to: %q, credentials: {name: s3}}}\netcd: {managementType: Managed, managed: {storage: {type: PersistentVolume, restoreSnapshotURL: [%q]}}}", s3.Bucket, s3.Bucket+"plain.db"))
		Contains(t, c.settled(t).OK(t, "get", "secret/kept", "-o=yaml"), "aGVsbG8=")
	})
}
