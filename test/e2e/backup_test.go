package e2e

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"filippo.io/age"
	"go.etcd.io/etcd/api/v3/mvccpb"
	"go.etcd.io/etcd/server/v3/storage/backend"
	"go.etcd.io/etcd/server/v3/storage/schema"
	"go.uber.org/zap"
	"google.golang.org/protobuf/proto"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"

	v1beta1 "github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controlplane/backup"
	. "github.com/hangar-project/hangar/test/framework"
	. "github.com/hangar-project/hangar/test/system"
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

// unpack is that for an archive with the default recipient.
func (c cluster) unpack(t *testing.T, file string) (backup.Contents, []byte) {
	return unpack(t, file, Must(c.BackupKey().Identities())(t)...)
}

func summed(data []byte) []byte {
	sum := sha256.Sum256(data)
	return append(slices.Clone(data), sum[:]...)
}

const credentialSecrets = `---
{apiVersion: v1, kind: Secret, type: kubernetes.io/service-account-token,
  metadata: {name: legacy, annotations: {kubernetes.io/service-account.name: default}}}
---
{apiVersion: v1, kind: Secret, type: bootstrap.kubernetes.io/token, metadata: {namespace: kube-system, name: bootstrap-token-abcdef},
  stringData: {token-id: abcdef, token-secret: 0123456789abcdef, usage-bootstrap-authentication: "true"}}
`

func TestBackupAndRestore(t *testing.T) {
	t.Parallel()
	c := declareIn(t, shared(t), "saved", "saved-1.0")
	c.put(t, "secret generic", "aes", "key", strings.Repeat("k", 32))
	c.apply(t, published()+"\nhangar: {capabilities: {enabled: [ClusterVersion]}}\nsecretEncryption: {type: aescbc, aescbc: {activeKey: {name: aes}}}")
	guest := c.settled(t)
	useCluster(t, guest)
	token := credential{token: strings.TrimSpace(guest.OK(t, "create", "token", "default"))}
	guest.Apply(t, credentialSecrets)
	guest.OK(t, "wait", "secret/legacy", "--for=jsonpath={.data.token}")
	legacyToken := func(guest Kubectl) credential {
		return credential{token: guest.OK(t, "get", "secret/legacy", "-o=go-template={{.data.token | base64decode}}")}
	}
	config := guest.Config(t)
	credentials := map[string]credential{
		"token":           token,
		"legacy token":    legacyToken(guest),
		"bootstrap token": {token: "abcdef.0123456789abcdef"},
		"kubeconfig":      {pem: slices.Concat(config.CertData, config.KeyData)},
	}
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
		for name, old := range credentials {
			if status := request(t, config.Host+"/api", old); status != http.StatusOK {
				t.Errorf("the %s from before is answered %d", name, status)
			}
		}
	}

	t.Run("bad input is refused before anything is made", func(t *testing.T) {
		altered := slices.Clone(whole)
		altered[len(altered)/2]++
		_, otherKey := newAgeKey(t)
		for from, words := range map[string]string{
			WriteFile(t, "cut", whole[:len(whole)-100]):                                                "cut short or altered",
			WriteFile(t, "altered", altered):                                                           "cut short or altered",
			WriteFile(t, "empty", ""):                                                                  "it is empty",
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

	t.Run("an altered archive with a renewed checksum replaces nothing", func(t *testing.T) {
		before := c.get(t).Status.Hangar.Restore
		altered := slices.Clone(whole[:len(whole)-sha256.Size])
		altered[len(altered)-1]++
		restore(t, WriteFile(t, "renewed", summed(altered)), "--replace").Fails(t, "cut short or altered")
		if after := c.get(t).Status.Hangar.Restore; !reflect.DeepEqual(before, after) {
			t.Errorf("a restore began: %+v", after)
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

	t.Run("a copy is its own cluster", func(t *testing.T) {
		if pods != nil {
			Long(t)
		}
		copied := declareIn(t, c.Hangar, "copy", c.name)
		copied.hangar(t, "restore", "--from", file, "--age-identity", keyFile).OK(t)
		own := copied.settled(t)
		kept := maps.Clone(uids)
		delete(kept, "secrets/kube-system/bootstrap-token-abcdef")
		delete(kept, "configmaps/kube-system/extension-apiserver-authentication")
		delete(kept, "namespaces/kube-system")
		delete(kept, "servicecidrs.networking.k8s.io/kubernetes")
		requireOwnIdentity := func() {
			t.Helper()
			RequireUIDs(t, own, kept)
			for name, old := range credentials {
				if status := request(t, own.Config(t).Host+"/api", old); status != http.StatusUnauthorized {
					t.Errorf("the original's %s is answered %d", name, status)
				}
			}
			own.OK(t, "wait", "secret/legacy", "--for=jsonpath={.data.token}")
			if status := request(t, own.Config(t).Host+"/api", legacyToken(own)); status != http.StatusOK {
				t.Errorf("its own legacy token is answered %d", status)
			}
			id := copied.get(t).Spec.ClusterID
			own.OK(t, "wait", "clusterversion/version", "--for=jsonpath={.spec.clusterID}="+id)
			if id == c.get(t).Spec.ClusterID {
				t.Error("it has the original's clusterID")
			}
		}
		requireOwnIdentity()
		original, _ := unpack(t, file, identity)
		contents, _ := c.unpack(t, strings.TrimSpace(copied.hangar(t, "backup", "--to", t.TempDir()).OK(t)))
		for name, key := range original.State.Keys {
			if bytes.Equal(contents.State.Keys[name], key) {
				t.Errorf("it has the original's %s", name)
			}
		}

		own.OK(t, "create", "configmap", "precious")
		replace := []string{"restore", "--from", file, "--age-identity", keyFile, "--replace"}
		copied.hangar(t, replace...).Fails(t, "the backup is of the cluster saved/saved-1.0", "--from-cluster")
		copied.hangar(t, append(replace, "--from-cluster=staging")...).Fails(t, "not of staging")
		if pods == nil {
			copied.put(t, "secret generic", "age", "key", identity.String())
			copied.patch(t, fmt.Sprintf("{hangar: {restoreFrom: {url: %q, ageIdentity: {name: age}, replace: now}}}", file))
			copied.await(t, v1beta1.Degraded, metav1.ConditionTrue, "restoreFrom.fromCluster", "saved/saved-1.0")
		}
		own.OK(t, "get", "configmap/precious")
		confirmed := copied.hangar(t, append(replace, "--from-cluster=saved/saved-1.0")...)
		confirmed.OK(t)
		Contains(t, confirmed.Stderr, "management side: ", "with keys of its own")
		answers(t, own, true)
		own.Run(t, "", "get", "configmap/precious").Fails(t, "NotFound")
		requireOwnIdentity()
		copied.hangar(t, "destroy", "cluster").OK(t)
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
			loseFiles(t, filepath.Join(c.Home.Plane(c.id(t)), "etcd", "data"))
			kill(t, c.PIDs(t, c.id(t))[v1beta1.Etcd], syscall.SIGKILL)
			c.await(t, v1beta1.Degraded, metav1.ConditionTrue, "data is gone", "--replace")
			c.loseKeys(t)
			c.await(t, v1beta1.Degraded, metav1.ConditionTrue, "is missing", "makes no new ones")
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
	c.put(t, "secret generic", "s3", s3.Entries()...)
	c.put(t, "secret generic", "aes", "key", strings.Repeat("k", 32))
	const ownKey = "secretEncryption: {type: aescbc, aescbc: {activeKey: {name: aes}}}\n"
	// The range is kubeadm's.
	const services = "networking: {serviceNetwork: [{cidr: 10.96.0.0/16}], clusterNetwork: [{cidr: 10.244.0.0/16}]}\n"
	c.apply(t, ownKey+services+fmt.Sprintf("hangar: {deletionPolicy: BackupFirst, backup: {to: %q, credentials: {name: s3}}}", s3.Bucket+"nightly/"))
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
		if first := stored(t)[0]; first.URL != byHand {
			t.Errorf("the oldest is %+v, and not %s", first, byHand)
		}
		c.await(t, v1beta1.EtcdBackupSucceeded, metav1.ConditionTrue, s3.Bucket)
		Contains(t, c.OK(t, "get", "backups", "-n", c.namespace, c.name), byHand)
		c.patch(t, "{hangar: {backup: {schedule: '@every 24h'}}}")
		c.settled(t)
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
	for _, b := range stored(t) {
		if !b.Encrypted {
			t.Errorf("%s is in the clear", b.URL)
		}
	}
	last := stored(t)[3].URL

	t.Run("restoreFrom restores at creation, and is refused first", func(t *testing.T) {
		c.apply(t, ownKey+services+fmt.Sprintf("hangar: {restoreFrom: {url: %q, credentials: {name: s3}}}", last))
		c.await(t, v1beta1.Degraded, metav1.ConditionTrue, "it is encrypted", "ageIdentity")
		h.Management().Run(t, "", "get", "namespace/nightly-nightly").Fails(t, "NotFound")
		c.put(t, "secret generic", "age", "key", string(Must(os.ReadFile(string(h.BackupKey())))(t)))
		c.patch(t, "{hangar: {restoreFrom: {ageIdentity: {name: age}}}}")
		c.settled(t)
		guest.OK(t, "get", "configmap/last", "secret/kept")
		c.patch(t, fmt.Sprintf("{hangar: {restoreFrom: {url: %q}}}", stored(t)[0].URL))
		c.await(t, v1beta1.Degraded, metav1.ConditionTrue, "has data of its own", "replace")
		guest.OK(t, "get", "configmap/last")
	})

	t.Run("a plain snapshot is imported, or refused", func(t *testing.T) {
		_, snapshot := unpack(t, strings.TrimSpace(c.hangar(t, "backup", "--to", t.TempDir(), "--unencrypted").OK(t)))
		startFrom := func(name, prefix string) {
			c.hangar(t, "destroy", "cluster").OK(t)
			content := underPrefix(t, snapshot, prefix)
			Check(t, Must(backup.Parse(s3.Bucket+name, s3.Access))(t).Put(t.Context(), func(w io.Writer) error { _, err := w.Write(content); return err }))
			c.apply(t, fmt.Sprintf("hangar: {backup: {to: %q, credentials: {name: s3}}}\n"+
				"etcd: {managementType: Managed, managed: {storage: {type: PersistentVolume, restoreSnapshotURL: [%q]}}}", s3.Bucket, s3.Bucket+name))
		}
		startFrom("empty.db", "")
		c.await(t, v1beta1.Degraded, metav1.ConditionTrue, "holds no Kubernetes cluster")

		startFrom("kubeadm.db", "/registry/")
		c.await(t, v1beta1.Degraded, metav1.ConditionTrue, "which this cluster lacks", "spec.secretEncryption")
		c.patch(t, "{"+strings.TrimSpace(ownKey)+"}")
		imported := c.settled(t)
		Contains(t, imported.OK(t, "get", "secret/kept", "configmap/last", "-o=yaml"), "aGVsbG8=")
		Contains(t, imported.OK(t, "get", "service/kubernetes"), "172.31.0.1")
		Contains(t, imported.OK(t, "create", "service", "clusterip", "new", "--tcp=80", "-o=jsonpath={.spec.clusterIP}"), "172.31.")
	})

	t.Run("uninstall says that there is nothing to remove", func(t *testing.T) {
		result := h.Run(t, "uninstall", "--kubeconfig", c.guest(t).Kubeconfig)
		result.OK(t)
		Contains(t, result.Stderr, "management side: context nightly-nightly", "nothing to remove")
	})
}

// underPrefix gives a snapshot the keys that an API server with another --etcd-prefix writes, or with "" none at all.
func underPrefix(t *testing.T, snapshot []byte, prefix string) []byte {
	path := WriteFile(t, "snapshot.db", snapshot[:len(snapshot)-sha256.Size])
	store := backend.NewDefaultBackend(zap.NewNop(), path)
	tx := store.BatchTx()
	tx.LockOutsideApply()
	revisions, values := tx.UnsafeRange(schema.Key, []byte{0}, []byte{0xff}, 0)
	for i, revision := range revisions {
		var kv mvccpb.KeyValue
		Check(t, proto.Unmarshal(values[i], &kv))
		kv.Key = bytes.Replace(kv.Key, []byte("/kubernetes.io/"), []byte(prefix), 1)
		if prefix == "" {
			tx.UnsafeDelete(schema.Key, revision)
		} else {
			tx.UnsafePut(schema.Key, revision, Must(proto.Marshal(&kv))(t))
		}
	}
	tx.Unlock()
	Check(t, store.Close())
	return summed(Must(os.ReadFile(path))(t))
}
